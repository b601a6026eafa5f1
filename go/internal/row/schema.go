// Package row is Flow's encoding of payloads, keys and table rows, and its mapping to Go values.
package row

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"forebay/internal/fields"
	"forebay/internal/yson"
)

// The types of columns, as a spec names them.
const (
	Int64   = "int64"
	Uint64  = "uint64"
	Double  = "double"
	Boolean = "boolean"
	Text    = "utf8"
	Bytes   = "string"
	Time    = "timestamp64"
	Any     = "any"
)

var tags = map[string]byte{
	Int64: tagInt, Uint64: tagUint, Double: tagDouble, Boolean: tagBool,
	Text: tagString, Bytes: tagString, Time: tagInt, Any: tagAny,
}

// A Column is written to a spec as it is.
type Column struct {
	Name     string `yson:"name"`
	Type     string `yson:"type"`
	Required bool   `yson:"required"`
}

// A Schema is a list of columns, or the reason that it could not be made. The zero one is empty.
type Schema struct{ layout *layout }

type layout struct {
	columns []Column
	err     error
	// bindings holds a []binding for each struct type that rows were converted to or from.
	bindings sync.Map
}

var noColumns = new(layout)

// NewSchema returns the schema with these columns.
func NewSchema(columns []Column) Schema {
	for i, column := range columns {
		switch {
		case column.Name == "":
			return failed(fmt.Errorf("column %d has no name", i+1))
		case tags[column.Type] == 0:
			return failed(fmt.Errorf("column %q has the unknown type %q", column.Name, column.Type))
		case slices.ContainsFunc(columns[:i], func(c Column) bool { return c.Name == column.Name }):
			return failed(fmt.Errorf("two columns are named %q", column.Name))
		}
	}
	return Schema{&layout{columns: columns}}
}

func failed(err error) Schema { return Schema{&layout{err: err}} }

// SchemaOf has a column for each stored field of the struct t. One that cannot be nil is required.
func SchemaOf(t reflect.Type) Schema {
	if t.Kind() != reflect.Struct {
		return failed(fmt.Errorf("%v is not a struct", t))
	}
	all, err := fields.Of(t)
	if err != nil {
		return failed(err)
	}
	columns := make([]Column, len(all))
	for i, field := range all {
		kind := field.Type.Kind()
		nilable := kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice
		columns[i] = Column{field.Name, typeOf(field.Type), !nilable}
		if err := yson.Check(field.Type); columns[i].Type == Any && err != nil {
			return failed(fmt.Errorf("field %q: %w", field.Name, err))
		}
	}
	return NewSchema(columns)
}

var timeType = reflect.TypeFor[time.Time]()

// typeOf returns the column type that suits values of type t.
func typeOf(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch zero := reflect.Zero(t); {
	case t == timeType:
		return Time
	case zero.CanInt():
		return Int64
	case zero.CanUint():
		return Uint64
	case zero.CanFloat():
		return Double
	case t.Kind() == reflect.Bool:
		return Boolean
	case t.Kind() == reflect.String:
		return Text
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return Bytes
	}
	return Any
}

func (s Schema) get() *layout {
	if s.layout == nil {
		return noColumns
	}
	return s.layout
}

// Err tells why the schema could not be made.
func (s Schema) Err() error { return s.get().err }

// Columns returns the columns, which must not be changed.
func (s Schema) Columns() []Column { return s.get().columns }

// Equal reports whether the schemas have the same columns.
func (s Schema) Equal(other Schema) bool {
	return s.layout == other.layout || slices.Equal(s.Columns(), other.Columns())
}

// Optional returns the schema with no column required.
func (s Schema) Optional() Schema {
	columns := slices.Clone(s.Columns())
	for i := range columns {
		columns[i].Required = false
	}
	return Schema{&layout{columns: columns, err: s.Err()}}
}

// Names returns the names of the columns.
func (s Schema) Names() []string {
	names := make([]string, len(s.Columns()))
	for i, column := range s.Columns() {
		names[i] = column.Name
	}
	return names
}

// Find returns the position of a column, or a [MismatchError].
func (s Schema) Find(name string) (int, error) {
	if i := slices.IndexFunc(s.Columns(), func(c Column) bool { return c.Name == name }); i >= 0 {
		return i, nil
	}
	if len(s.Columns()) == 0 {
		return 0, MismatchError{fmt.Errorf("there is no column %q, nor any other. A key has those that KeyBy names", name)}
	}
	return 0, MismatchError{fmt.Errorf("there is no column %q among %q", name, s.Names())}
}
