// Package wire reads the worker's requests and writes the companion's replies.
//
// It goes field by field, as generated code would allocate several times for each message.
// docs/companion-protocol.md describes the fields numbered from 100.
package wire

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// View returns data as a string, with no copy. Data must never change again.
func View(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// A reader steps through a message's fields. The first error ends it and the readers around it.
type reader struct {
	rest []byte
	err  *error

	number protowire.Number
	value  uint64
	bytes  []byte
}

func (r *reader) next() bool {
	if len(r.rest) == 0 || *r.err != nil {
		return false
	}
	number, kind, n := protowire.ConsumeTag(r.rest)
	if n >= 0 {
		r.number, r.value, r.bytes, r.rest = number, 0, nil, r.rest[n:]
		switch kind {
		case protowire.VarintType:
			r.value, n = protowire.ConsumeVarint(r.rest)
		case protowire.BytesType:
			r.bytes, n = protowire.ConsumeBytes(r.rest)
		default:
			n = protowire.ConsumeFieldValue(number, kind, r.rest)
		}
	}
	if n < 0 {
		*r.err = protowire.ParseError(n)
		return false
	}
	r.rest = r.rest[n:]
	return true
}

// inner reads the present field as a message.
func (r *reader) inner() reader { return reader{rest: r.bytes, err: r.err} }

// count tells how many of the remaining fields have this number.
func (r reader) count(number protowire.Number) (count int) {
	for r.next() {
		if r.number == number {
			count++
		}
	}
	return count
}

type writer struct{ out []byte }

func (w *writer) number(field protowire.Number, value int64) {
	w.out = binary.AppendUvarint(protowire.AppendTag(w.out, field, protowire.VarintType), uint64(value))
}

func (w *writer) flag(field protowire.Number, value bool) {
	w.number(field, int64(protowire.EncodeBool(value)))
}

func (w *writer) text(field protowire.Number, value string) {
	w.out = protowire.AppendString(protowire.AppendTag(w.out, field, protowire.BytesType), value)
}

func (w *writer) bytes(field protowire.Number, value []byte) {
	w.out = protowire.AppendBytes(protowire.AppendTag(w.out, field, protowire.BytesType), value)
}

// begin opens an inner message, with one byte for its length. Pass the result to end.
func (w *writer) begin(field protowire.Number) int {
	w.out = append(protowire.AppendTag(w.out, field, protowire.BytesType), 0)
	return len(w.out)
}

func (w *writer) end(start int) {
	var spare [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(spare[:0], uint64(len(w.out)-start))
	if w.out[start-1] = length[0]; len(length) > 1 {
		w.out = slices.Insert(w.out, start, length[1:]...)
	}
}
