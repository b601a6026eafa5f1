package row

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"
	"unicode/utf8"
	"unsafe"

	"forebay/internal/yson"
)

// Micros returns t as the engine counts time. Parts of a microsecond are dropped.
func Micros(t time.Time) (int64, error) {
	const limit = math.MaxInt64/1_000_000 - 1
	if seconds := t.Unix(); seconds < -limit || seconds > limit {
		return 0, fmt.Errorf("the time %v is out of range", t)
	}
	return t.UnixMicro(), nil
}

// TimeAt is the inverse of Micros.
func TimeAt(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// fits reports why values of type t do not convert to and from a column's, if they do not.
func fits(t reflect.Type, column Column) error {
	own, wanted := typeOf(t), column.Type
	whole := func(t string) bool { return t == Int64 || t == Uint64 }
	chars := func(t string) bool { return t == Text || t == Bytes }
	switch {
	case wanted == Any:
		return yson.Check(t)
	case own == wanted || whole(own) && whole(wanted) || chars(own) && chars(wanted):
		return nil
	}
	return fmt.Errorf("a Go %v does not fit its type, %s", t, wanted)
}

// cellOf converts v, whose type fits the column's.
func cellOf(v reflect.Value, columnType string) (c cell, err error) {
	if columnType == Any {
		if c.bytes, err = yson.Append(nil, v.Interface()); string(c.bytes) != "#" {
			c.tag = tagAny
		}
		return c, err
	}
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return c, nil
		}
		v = v.Elem()
	}
	switch columnType {
	case Int64, Uint64:
		if c.tag = tagInt; columnType == Uint64 {
			c.tag = tagUint
		}
		if v.CanInt() {
			c.bits = uint64(v.Int())
		} else {
			c.bits = v.Uint()
		}
		if int64(c.bits) < 0 && v.CanInt() != (columnType == Int64) {
			err = fmt.Errorf("%v does not fit its type, %s", v, columnType)
		}
	case Double:
		c.tag, c.bits = tagDouble, math.Float64bits(v.Float())
	case Boolean:
		if c.tag = tagBool; v.Bool() {
			c.bits = 1
		}
	case Time:
		var micros int64
		if v.CanAddr() {
			micros, err = Micros(*v.Addr().Interface().(*time.Time))
		} else {
			micros, err = Micros(v.Interface().(time.Time))
		}
		c.tag, c.bits = tagInt, uint64(micros)
	default:
		if v.Kind() == reflect.String {
			// A cell's bytes are only ever read.
			c.bytes = unsafe.Slice(unsafe.StringData(v.String()), v.Len())
		} else if c.bytes = v.Bytes(); c.bytes == nil {
			return c, nil
		}
		if c.tag = tagString; columnType == Text && !utf8.Valid(c.bytes) {
			err = errors.New("the text is not UTF-8")
		}
	}
	return c, err
}

// store converts the cell to v, whose type fits the column's. Null gives the zero value.
func (c *cell) store(v reflect.Value, columnType string) error {
	if c.tag == 0 {
		v.SetZero()
		return nil
	}
	if columnType == Any && c.tag == tagAny {
		return yson.UnmarshalWhole(c.bytes, v.Addr().Interface())
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch {
	case columnType == Int64 && c.tag == tagInt, columnType == Uint64 && c.tag == tagUint:
		return c.storeWhole(v)
	case (columnType == Text || columnType == Bytes) && c.tag == tagString:
		// A copy, so that a string that the job keeps does not keep the whole request.
		if v.Kind() == reflect.String {
			v.SetString(string(c.bytes))
		} else {
			v.SetBytes(append([]byte{}, c.bytes...))
		}
	case columnType == Time && c.tag == tagInt:
		*v.Addr().Interface().(*time.Time) = TimeAt(int64(c.bits))
	case columnType == Boolean && c.tag == tagBool:
		v.SetBool(c.bits != 0)
	case columnType == Double && c.tag == tagDouble:
		f := math.Float64frombits(c.bits)
		if v.OverflowFloat(f) {
			return fmt.Errorf("%v does not fit a Go %v", f, v.Type())
		}
		v.SetFloat(f)
	default:
		return fmt.Errorf("the value is not of its type, %s", columnType)
	}
	return nil
}

func (c *cell) storeWhole(v reflect.Value) error {
	keepsSign := int64(c.bits) >= 0 || v.CanInt() == (c.tag == tagInt)
	switch {
	case keepsSign && v.CanInt() && !v.OverflowInt(int64(c.bits)):
		v.SetInt(int64(c.bits))
	case keepsSign && v.CanUint() && !v.OverflowUint(c.bits):
		v.SetUint(c.bits)
	case c.tag == tagInt:
		return fmt.Errorf("%d does not fit a Go %v", int64(c.bits), v.Type())
	default:
		return fmt.Errorf("%d does not fit a Go %v", c.bits, v.Type())
	}
	return nil
}
