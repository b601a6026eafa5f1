// Package yson converts Go values to binary YSON, and back from binary or text YSON.
package yson

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"forebay/internal/fields"
)

// maxDepth turns a value that contains itself into an error, and not a stack overflow.
const maxDepth = 256

var errTooDeep = errors.New("the value is nested too deeply, or contains itself")

// The markers of binary scalars.
const (
	markString = 1 + iota
	markInt
	markDouble
	markFalse
	markTrue
	markUint
)

type form uint8

const (
	asBool form = iota
	asInt
	asUint
	asFloat
	asString
	asBytes
	asText
	asList
	asMap
	asStruct
	asPointer
	asAny
)

// A plan is what reflection tells about a type, worked out once.
type plan struct {
	form      form
	key, elem *plan
	fields    []fieldPlan
}

type fieldPlan struct {
	fields.Field
	plan *plan
}

var plans sync.Map

// Check reports why values of type t cannot be written and read back, if they cannot.
func Check(t reflect.Type) error {
	_, err := planOf(t)
	return err
}

func planOf(t reflect.Type) (*plan, error) {
	if known, ok := plans.Load(t); ok {
		return known.(*plan), nil
	}
	p, err := makePlan(t, map[reflect.Type]*plan{})
	if err == nil {
		plans.Store(t, p)
	}
	return p, err
}

type text interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func makePlan(t reflect.Type, begun map[reflect.Type]*plan) (p *plan, err error) {
	if p = begun[t]; p != nil {
		return p, nil
	}
	p = new(plan)
	begun[t] = p
	switch kind, zero := t.Kind(), reflect.Zero(t); {
	case isText(t):
		p.form = asText
	case kind == reflect.Bool:
		p.form = asBool
	case zero.CanInt():
		p.form = asInt
	case zero.CanUint():
		p.form = asUint
	case zero.CanFloat():
		p.form = asFloat
	case kind == reflect.String:
		p.form = asString
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		p.form = asBytes
	case kind == reflect.Slice || kind == reflect.Array:
		p.form = asList
		p.elem, err = makePlan(t.Elem(), begun)
	case kind == reflect.Pointer:
		p.form = asPointer
		p.elem, err = makePlan(t.Elem(), begun)
	case kind == reflect.Map:
		p.form = asMap
		if p.key, err = makePlan(t.Key(), begun); err != nil {
			return nil, err
		}
		if f := p.key.form; f != asString && f != asInt && f != asUint && f != asText {
			return nil, fmt.Errorf("the keys of %v are neither text nor integers", t)
		}
		p.elem, err = makePlan(t.Elem(), begun)
	case kind == reflect.Struct:
		p.form = asStruct
		p.fields, err = planFields(t, begun)
	case kind == reflect.Interface && t.NumMethod() == 0:
		p.form = asAny
	default:
		err = fmt.Errorf("YSON cannot hold a %v", t)
	}
	return p, err
}

// isText is false for a struct that may only have the methods of a field it embeds, since they
// would drop its other fields.
func isText(t reflect.Type) bool {
	has := func(t reflect.Type) bool {
		return t.Implements(reflect.TypeFor[text]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[text]())
	}
	if t.Kind() == reflect.Struct && t.NumField() > 1 {
		for i := range t.NumField() {
			if field := t.Field(i); field.Anonymous && has(field.Type) {
				return false
			}
		}
	}
	return reflect.PointerTo(t).Implements(reflect.TypeFor[text]())
}

func planFields(t reflect.Type, begun map[reflect.Type]*plan) ([]fieldPlan, error) {
	all, err := fields.Of(t)
	if err != nil {
		return nil, err
	}
	planned := make([]fieldPlan, len(all))
	for i, field := range all {
		planned[i].Field = field
		if planned[i].plan, err = makePlan(field.Type, begun); err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	return planned, nil
}

// inField names the field that an error is about, except where the path would be endless.
func inField(name string, err error) error {
	if err == errTooDeep {
		return err
	}
	return fmt.Errorf("field %q: %w", name, err)
}
