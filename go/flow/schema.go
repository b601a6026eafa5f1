package flow

import (
	"reflect"

	"forebay/internal/graph"
	"forebay/internal/row"
)

// A Type is the type of a column.
type Type string

// The types of columns, each with the Go type that [Payload.Get] gives for it.
const (
	TypeInt64  Type = row.Int64   // int64
	TypeUint64 Type = row.Uint64  // uint64
	TypeDouble Type = row.Double  // float64
	TypeBool   Type = row.Boolean // bool
	TypeText   Type = row.Text    // string, which must be UTF-8
	TypeBytes  Type = row.Bytes   // []byte
	TypeTime   Type = row.Time    // time.Time in UTC, to the microsecond
	TypeAny    Type = row.Any     // any of the first five, []any or map[string]any
)

// A Column is a part of a [Schema].
type Column struct {
	Name string
	Type Type
	// Required refuses null.
	Required bool
}

// A Schema lists the columns of a stream, a key or a table. A mistake in one is reported when the
// computation that uses it is checked.
type Schema row.Schema

// NewSchema returns the schema with these columns.
func NewSchema(columns ...Column) Schema {
	inner := make([]row.Column, len(columns))
	for i, column := range columns {
		inner[i] = row.Column{Name: column.Name, Type: string(column.Type), Required: column.Required}
	}
	return Schema(row.NewSchema(inner))
}

// SchemaOf has a column for each field of the struct T, named by its yson tag. A field that can be
// nil is optional. Slices, maps and structs other than [time.Time] are of [TypeAny].
func SchemaOf[T any]() Schema { return Schema(row.SchemaOf(reflect.TypeFor[T]())) }

// Columns returns the columns in order.
func (s Schema) Columns() []Column {
	var columns []Column
	for _, column := range row.Schema(s).Columns() {
		columns = append(columns, Column{column.Name, Type(column.Type), column.Required})
	}
	return columns
}

// A Stream carries messages of one schema from the computation that produces them.
type Stream struct {
	ID     string
	Schema Schema
}

// NewYSONStream declares the stream whose messages are the struct T.
func NewYSONStream[T any](id string) Stream { return Stream{id, SchemaOf[T]()} }

func (s Stream) declared() graph.Stream { return graph.Stream{ID: s.ID, Schema: row.Schema(s.Schema)} }

// A Table is where external state is kept. It must exist, with the columns of KeyBy as its
// primary key.
type Table struct {
	// Database is a SQLite file's path, or a PostgreSQL URL.
	Database string
	Name     string
	// Schema has the columns that the job knows, other than the key's.
	Schema Schema
}
