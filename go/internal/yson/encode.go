package yson

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Append appends value as binary YSON. Equal values give equal bytes.
func Append(out []byte, value any) ([]byte, error) {
	return appendDynamic(out, reflect.ValueOf(value), 0)
}

func appendDynamic(out []byte, v reflect.Value, depth int) ([]byte, error) {
	if !v.IsValid() {
		return append(out, '#'), nil
	}
	p, err := planOf(v.Type())
	if err != nil {
		return nil, err
	}
	return p.append(out, v, depth)
}

func appendString[S string | []byte](out []byte, s S) []byte {
	return append(binary.AppendVarint(append(out, markString), int64(len(s))), s...)
}

func (p *plan) append(out []byte, v reflect.Value, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	switch p.form {
	case asBool:
		if v.Bool() {
			return append(out, markTrue), nil
		}
		return append(out, markFalse), nil
	case asInt:
		return binary.AppendVarint(append(out, markInt), v.Int()), nil
	case asUint:
		return binary.AppendUvarint(append(out, markUint), v.Uint()), nil
	case asFloat:
		return binary.LittleEndian.AppendUint64(append(out, markDouble), math.Float64bits(v.Float())), nil
	case asString:
		return appendString(out, v.String()), nil
	case asText:
		s, err := textOf(v)
		return appendString(out, s), err
	case asStruct:
		return p.appendStruct(out, v, depth)
	}
	if v.Kind() != reflect.Array && v.IsNil() {
		return append(out, '#'), nil
	}
	switch p.form {
	case asBytes:
		return appendString(out, v.Bytes()), nil
	case asPointer:
		return p.elem.append(out, v.Elem(), depth+1)
	case asMap:
		return p.appendMap(out, v, depth)
	case asList:
		out = append(out, '[')
		for i := range v.Len() {
			if out, err = p.elem.append(out, v.Index(i), depth+1); err != nil {
				return nil, err
			}
			out = append(out, ';')
		}
		return append(out, ']'), nil
	}
	return appendDynamic(out, v.Elem(), depth+1)
}

func (p *plan) appendStruct(out []byte, v reflect.Value, depth int) (_ []byte, err error) {
	out = append(out, '{')
	for i := range p.fields {
		field := &p.fields[i]
		value := field.In(v)
		if field.OmitEmpty && value.IsZero() {
			continue
		}
		out = append(appendString(out, field.Name), '=')
		if out, err = field.plan.append(out, value, depth+1); err != nil {
			return nil, inField(field.Name, err)
		}
		out = append(out, ';')
	}
	return append(out, '}'), nil
}

func (p *plan) appendMap(out []byte, v reflect.Value, depth int) (_ []byte, err error) {
	type entry struct {
		name  string
		value reflect.Value
	}
	entries := make([]entry, 0, v.Len())
	for key, value := range v.Seq2() {
		var name string
		switch p.key.form {
		case asString:
			name = key.String()
		case asInt:
			name = strconv.FormatInt(key.Int(), 10)
		case asUint:
			name = strconv.FormatUint(key.Uint(), 10)
		default:
			if name, err = textOf(key); err != nil {
				return nil, err
			}
		}
		entries = append(entries, entry{name, value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	out = append(out, '{')
	for i, entry := range entries {
		if i > 0 && entries[i-1].name == entry.name {
			return nil, fmt.Errorf("two keys of a map are both stored as %q. For a time, use t.UTC()", entry.name)
		}
		out = append(appendString(out, entry.name), '=')
		if out, err = p.elem.append(out, entry.value, depth+1); err != nil {
			return nil, inField(entry.name, err)
		}
		out = append(out, ';')
	}
	return append(out, '}'), nil
}

func textOf(v reflect.Value) (string, error) {
	if !v.CanAddr() {
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		v = addressable
	}
	s, err := v.Addr().Interface().(text).MarshalText()
	return string(s), err
}
