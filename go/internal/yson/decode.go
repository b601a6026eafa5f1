package yson

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
)

// Unmarshal reads binary or text YSON into what pointer points to. It passes over
// attributes, and keys that a struct lacks. The result shares no memory with data.
func Unmarshal(data []byte, pointer any) error { return unmarshal(scanner{rest: data}, pointer) }

// UnmarshalWhole is Unmarshal, but a struct's field may be missing only if it can be nil or is
// tagged omitempty.
func UnmarshalWhole(data []byte, pointer any) error {
	return unmarshal(scanner{rest: data, whole: true}, pointer)
}

func unmarshal(s scanner, pointer any) error {
	v := reflect.ValueOf(pointer)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return fmt.Errorf("YSON is read through a pointer, and not a %T", pointer)
	}
	v = v.Elem()
	v.SetZero()
	p, err := planOf(v.Type())
	if err != nil {
		return err
	}
	if err := p.read(&s, v, 0); err != nil {
		return err
	}
	if s.peek(); len(s.rest) > 0 {
		return errors.New("the YSON goes on after its value")
	}
	return nil
}

// value returns the first token of a value, after any attributes.
func (s *scanner) value(depth int) (token, error) {
	if depth > maxDepth {
		return token{}, errTooDeep
	}
	t, err := s.next()
	if err != nil || t.kind != '<' {
		return t, err
	}
	if _, err := s.anyMap('>', depth); err != nil {
		return t, err
	}
	return s.value(depth + 1)
}

func (p *plan) read(s *scanner, v reflect.Value, depth int) error {
	t, err := s.value(depth)
	if err != nil {
		return err
	}
	return p.readFrom(t, s, v, depth)
}

func (p *plan) readFrom(t token, s *scanner, v reflect.Value, depth int) error {
	isInt, negative := t.kind == markInt || t.kind == markUint, int64(t.bits) < 0
	switch {
	case p.form == asInt && isInt && !(t.kind == markUint && negative) && !v.OverflowInt(int64(t.bits)):
		v.SetInt(int64(t.bits))
	case p.form == asUint && isInt && !(t.kind == markInt && negative) && !v.OverflowUint(t.bits):
		v.SetUint(t.bits)
	case p.form == asString && t.kind == markString:
		v.SetString(string(t.bytes))
	case p.form == asStruct && t.kind == '{':
		return p.readStruct(s, v, depth)
	case p.form == asBool && (t.kind == markTrue || t.kind == markFalse):
		v.SetBool(t.kind == markTrue)
	case p.form == asFloat && t.kind == markDouble && !v.OverflowFloat(math.Float64frombits(t.bits)):
		v.SetFloat(math.Float64frombits(t.bits))
	case p.form == asFloat && t.kind == markInt:
		v.SetFloat(float64(int64(t.bits)))
	case p.form == asFloat && t.kind == markUint:
		v.SetFloat(float64(t.bits))
	case p.form == asBytes && t.kind == markString:
		v.SetBytes(append([]byte{}, t.bytes...))
	case p.form == asText && t.kind == markString:
		return v.Addr().Interface().(text).UnmarshalText(t.bytes)
	case p.form == asList && t.kind == '[':
		return p.readList(s, v, depth)
	case p.form == asMap && t.kind == '{':
		return p.readMap(s, v, depth)
	case t.kind == '#' && (p.form == asPointer || p.form == asAny || p.form == asMap || v.Kind() == reflect.Slice):
		v.SetZero()
	case p.form == asPointer:
		v.Set(reflect.New(v.Type().Elem()))
		return p.elem.readFrom(t, s, v.Elem(), depth)
	case p.form == asAny:
		value, err := s.anyFrom(t, depth)
		if err != nil {
			return err
		}
		v.Set(reflect.ValueOf(value))
	default:
		return fmt.Errorf("%v does not fit a Go %v", t, v.Type())
	}
	return nil
}

func (p *plan) readStruct(s *scanner, v reflect.Value, depth int) error {
	var seen []*fieldPlan
	for i := 0; ; i++ {
		if more, err := s.more(i == 0, '}'); !more {
			if err == nil && s.whole {
				err = p.lacking(seen)
			}
			return err
		}
		name, err := s.key()
		if err != nil {
			return err
		}
		if field := p.field(name, i); field != nil {
			if s.whole {
				seen = append(seen, field)
			}
			err = field.plan.read(s, field.In(v), depth+1)
		} else {
			_, err = s.any(depth + 1)
		}
		if err != nil {
			return inField(string(name), err)
		}
	}
}

func (p *plan) lacking(seen []*fieldPlan) error {
	for i := range p.fields {
		field := &p.fields[i]
		switch field.Type.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		default:
			if !field.OmitEmpty && !slices.Contains(seen, field) {
				return fmt.Errorf("the field %q is missing", field.Name)
			}
		}
	}
	return nil
}

// field starts its search where the field usually is.
func (p *plan) field(name []byte, usual int) *fieldPlan {
	for i := range p.fields {
		if field := &p.fields[(usual+i)%len(p.fields)]; field.Name == string(name) {
			return field
		}
	}
	return nil
}

func (p *plan) readList(s *scanner, v reflect.Value, depth int) error {
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	for i := 0; ; i++ {
		if more, err := s.more(i == 0, ']'); !more {
			return err
		}
		if v.Kind() == reflect.Slice {
			v.Grow(1)
			v.SetLen(i + 1)
		} else if i == v.Len() {
			return fmt.Errorf("the list is too long for a Go %v", v.Type())
		}
		if err := p.elem.read(s, v.Index(i), depth+1); err != nil {
			return err
		}
	}
}

func (p *plan) readMap(s *scanner, v reflect.Value, depth int) error {
	v.Set(reflect.MakeMap(v.Type()))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for first := true; ; first = false {
		if more, err := s.more(first, '}'); !more {
			return err
		}
		name, err := s.key()
		if err != nil {
			return err
		}
		key.SetZero()
		value.SetZero()
		if err = p.key.readKey(name, key); err == nil {
			err = p.elem.read(s, value, depth+1)
		}
		if err != nil {
			return inField(string(name), err)
		}
		v.SetMapIndex(key, value)
	}
}

func (p *plan) readKey(name []byte, v reflect.Value) error {
	switch p.form {
	case asInt:
		n, err := strconv.ParseInt(string(name), 10, v.Type().Bits())
		v.SetInt(n)
		return err
	case asUint:
		n, err := strconv.ParseUint(string(name), 10, v.Type().Bits())
		v.SetUint(n)
		return err
	}
	return p.readFrom(token{kind: markString, bytes: name}, nil, v, 0)
}

func (s *scanner) any(depth int) (any, error) {
	t, err := s.value(depth)
	if err != nil {
		return nil, err
	}
	return s.anyFrom(t, depth)
}

func (s *scanner) anyFrom(t token, depth int) (any, error) {
	switch t.kind {
	case markString:
		return string(t.bytes), nil
	case markInt:
		return int64(t.bits), nil
	case markUint:
		return t.bits, nil
	case markDouble:
		return math.Float64frombits(t.bits), nil
	case markFalse, markTrue:
		return t.kind == markTrue, nil
	case '{':
		return s.anyMap('}', depth)
	case '[':
		for list := []any{}; ; {
			if more, err := s.more(len(list) == 0, ']'); !more {
				return list, err
			}
			item, err := s.any(depth + 1)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
	}
	return nil, nil
}

func (s *scanner) anyMap(end byte, depth int) (map[string]any, error) {
	for entries := map[string]any{}; ; {
		if more, err := s.more(len(entries) == 0, end); !more {
			return entries, err
		}
		name, err := s.key()
		if err != nil {
			return nil, err
		}
		if entries[string(name)], err = s.any(depth + 1); err != nil {
			return nil, err
		}
	}
}
