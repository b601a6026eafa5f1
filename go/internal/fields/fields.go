// Package fields reads the yson tags of a struct, for both rows and state.
package fields

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Field is a struct field that is stored.
type Field struct {
	Name      string
	Index     []int
	Type      reflect.Type
	OmitEmpty bool
}

// In returns the field of the struct v.
func (f *Field) In(v reflect.Value) reflect.Value {
	if len(f.Index) == 1 {
		return v.Field(f.Index[0])
	}
	return v.FieldByIndex(f.Index)
}

// Of lists the stored fields of the struct t, with those of the structs that it embeds.
func Of(t reflect.Type) ([]Field, error) {
	var all []Field
	for i := range t.NumField() {
		field := t.Field(i)
		tag := field.Tag.Get("yson")
		name, option, _ := strings.Cut(tag, ",")
		switch {
		case tag == "-" || field.Name == "_":
		case option != "" && option != "omitempty":
			return nil, fmt.Errorf("%v.%s: the yson option %q is not supported", t, field.Name, option)
		case field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct:
			inner, err := Of(field.Type)
			if err != nil {
				return nil, err
			}
			for _, f := range inner {
				f.Index = append([]int{i}, f.Index...)
				all = append(all, f)
			}
		case !field.IsExported():
			// Skipping it, as encoding/json does, would lose it at the end of each batch.
			return nil, fmt.Errorf("%v.%s is not exported, so it cannot be stored. Export it, or tag it `yson:\"-\"`", t, field.Name)
		default:
			if name == "" {
				name = field.Name
			}
			all = append(all, Field{name, []int{i}, field.Type, option != ""})
		}
	}
	for i, field := range all {
		if slices.ContainsFunc(all[:i], func(f Field) bool { return f.Name == field.Name }) {
			return nil, fmt.Errorf("%v has two fields named %q", t, field.Name)
		}
	}
	return all, nil
}
