package row

import (
	"fmt"
	"reflect"
	"slices"

	"forebay/internal/fields"
)

// A Row is encoded values with their schema. It never changes. With no data, all are null.
type Row struct {
	schema Schema
	data   []byte
}

// New returns the row that data encodes.
func New(schema Schema, data []byte) Row { return Row{schema, data} }

// Schema returns the row's schema.
func (r Row) Schema() Schema { return r.schema }

// Data returns the row's encoding.
func (r Row) Data() []byte { return r.data }

func (r Row) cells(spare []cell) ([]cell, error) {
	cells := nullCells(spare, len(r.schema.Columns()))
	return cells, readCells(r.data, cells)
}

// IsNull reports whether no column has a value.
func (r Row) IsNull() (bool, error) {
	var spare [usualWidth]cell
	cells, err := r.cells(spare[:])
	return !slices.ContainsFunc(cells, func(c cell) bool { return c.tag != 0 }), err
}

func inColumn(name string, err error) error { return fmt.Errorf("column %q: %w", name, err) }

var plainTypes = map[string]reflect.Type{
	Int64: reflect.TypeFor[int64](), Uint64: reflect.TypeFor[uint64](), Double: reflect.TypeFor[float64](),
	Boolean: reflect.TypeFor[bool](), Text: reflect.TypeFor[string](), Bytes: reflect.TypeFor[[]byte](),
	Time: timeType, Any: reflect.TypeFor[any](),
}

// Get returns a column's value in the plain Go type for its column type, or nil.
func (r Row) Get(name string) (any, error) {
	i, err := r.schema.Find(name)
	if err != nil {
		return nil, err
	}
	var spare [usualWidth]cell
	cells, err := r.cells(spare[:])
	if err != nil || cells[i].tag == 0 {
		return nil, err
	}
	columnType := r.schema.Columns()[i].Type
	v := reflect.New(plainTypes[columnType]).Elem()
	if err := cells[i].store(v, columnType); err != nil {
		return nil, inColumn(name, err)
	}
	return v.Interface(), nil
}

// With returns the row with these columns' values replaced.
func (r Row) With(values map[string]any) (Row, error) {
	cells, err := r.cells(nil)
	if err != nil {
		return Row{}, err
	}
	for name, value := range values {
		i, err := r.schema.Find(name)
		if err != nil {
			return Row{}, err
		}
		if cells[i] = (cell{}); value == nil {
			continue
		}
		column := r.schema.Columns()[i]
		if err = fits(reflect.TypeOf(value), column); err == nil {
			cells[i], err = cellOf(reflect.ValueOf(value), column.Type)
		}
		if err != nil {
			return Row{}, inColumn(name, err)
		}
	}
	data, err := appendCells(nil, r.schema.Columns(), cells)
	return Row{r.schema, data}, err
}

// A binding ties a struct's field to its column.
type binding struct {
	fields.Field
	column     int
	columnType string
}

// A MismatchError says that a Go type or a column's name does not fit a schema, whatever the values.
type MismatchError struct{ error }

func (s Schema) bind(pointer any) (reflect.Value, []binding, error) {
	v := reflect.ValueOf(pointer)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return v, nil, MismatchError{fmt.Errorf("a row converts to and from a pointer to a struct, and not %T(%[1]v)", pointer)}
	}
	v = v.Elem()
	if known, ok := s.get().bindings.Load(v.Type()); ok {
		return v, known.([]binding), nil
	}
	all, err := fields.Of(v.Type())
	if err != nil {
		return v, nil, MismatchError{err}
	}
	bindings := make([]binding, len(all))
	for i, field := range all {
		column, err := s.Find(field.Name)
		if err == nil {
			err = fits(field.Type, s.Columns()[column])
		}
		if err != nil {
			return v, nil, MismatchError{fmt.Errorf("%v, field %q: %w", v.Type(), field.Name, err)}
		}
		bindings[i] = binding{field, column, s.Columns()[column].Type}
	}
	s.get().bindings.Store(v.Type(), bindings)
	return v, bindings, nil
}

// Decode sets each field of the struct at pointer from the column of its name.
func (r Row) Decode(pointer any) error {
	v, bindings, err := r.schema.bind(pointer)
	if err != nil {
		return err
	}
	var spare [usualWidth]cell
	cells, err := r.cells(spare[:])
	if err != nil {
		return err
	}
	for i := range bindings {
		b := &bindings[i]
		if err := cells[b.column].store(b.In(v), b.columnType); err != nil {
			return inColumn(b.Name, err)
		}
	}
	return nil
}

// AppendWith appends the row's encoding, with the fields of the struct at pointer in their columns.
func (r Row) AppendWith(out []byte, pointer any) ([]byte, error) {
	v, bindings, err := r.schema.bind(pointer)
	if err != nil {
		return nil, err
	}
	var spare [usualWidth]cell
	cells, err := r.cells(spare[:])
	if err != nil {
		return nil, err
	}
	for i := range bindings {
		b := &bindings[i]
		if cells[b.column], err = cellOf(b.In(v), b.columnType); err != nil {
			return nil, inColumn(b.Name, err)
		}
	}
	for i, column := range r.schema.Columns() {
		if column.Required && cells[i].tag == 0 && !slices.ContainsFunc(bindings, func(b binding) bool { return b.column == i }) {
			return nil, MismatchError{fmt.Errorf("column %q is required, but %v has no such field", column.Name, v.Type())}
		}
	}
	return appendCells(out, r.schema.Columns(), cells)
}
