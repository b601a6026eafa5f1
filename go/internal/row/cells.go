package row

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	tagNull      = 0x02
	tagInt       = 0x03
	tagUint      = 0x04
	tagDouble    = 0x05
	tagBool      = 0x06
	tagString    = 0x10
	tagAny       = 0x11
	tagComposite = 0x12
)

var errDamaged = errors.New("the row is damaged")

// A cell is one column's value. The zero one is null.
type cell struct {
	tag   byte
	bits  uint64
	bytes []byte
}

// usualWidth is how many cells are handled without an allocation.
const usualWidth = 12

func nullCells(spare []cell, count int) []cell {
	if count <= len(spare) {
		return spare[:count]
	}
	return make([]cell, count)
}

func appendCells(out []byte, columns []Column, cells []cell) ([]byte, error) {
	out = binary.AppendUvarint(append(out, 0), uint64(len(cells)))
	for i := range cells {
		c := &cells[i]
		out = append(binary.AppendUvarint(out, uint64(i)), max(c.tag, tagNull))
		switch c.tag {
		case 0:
			if columns[i].Required {
				return nil, fmt.Errorf("column %q is required, but has no value", columns[i].Name)
			}
		case tagInt:
			out = binary.AppendVarint(out, int64(c.bits))
		case tagUint, tagBool:
			out = binary.AppendUvarint(out, c.bits)
		case tagDouble:
			out = binary.LittleEndian.AppendUint64(out, c.bits)
		default:
			out = append(binary.AppendUvarint(out, uint64(len(c.bytes))), c.bytes...)
		}
	}
	return out, nil
}

// readCells fills cells, which start as null. No data is a row of nulls.
func readCells(data []byte, cells []cell) error {
	if len(data) == 0 {
		return nil
	}
	count, n := binary.Uvarint(data[1:])
	if data[0] != 0 || n <= 0 {
		return errDamaged
	}
	for data = data[1+n:]; count > 0; count-- {
		id, n := binary.Uvarint(data)
		if n <= 0 || n == len(data) || id >= uint64(len(cells)) {
			return errDamaged
		}
		c := &cells[id]
		c.tag, data = data[n], data[n+1:]
		switch c.tag {
		case tagNull:
			c.tag = 0
			continue
		case tagDouble:
			if len(data) < 8 {
				return errDamaged
			}
			c.bits, data = binary.LittleEndian.Uint64(data), data[8:]
			continue
		}
		if c.bits, n = binary.Uvarint(data); n <= 0 {
			return errDamaged
		}
		switch data = data[n:]; c.tag {
		case tagUint, tagBool:
		case tagInt:
			c.bits = c.bits>>1 ^ -(c.bits & 1)
		case tagString, tagAny, tagComposite:
			if c.bits > uint64(len(data)) {
				return errDamaged
			}
			c.tag, c.bytes, data = min(c.tag, tagAny), data[:c.bits], data[c.bits:]
		default:
			return errDamaged
		}
	}
	if len(data) > 0 {
		return errDamaged
	}
	return nil
}
