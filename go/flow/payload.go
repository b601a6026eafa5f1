package flow

import "forebay/internal/row"

// A Payload is a row that never changes: a message's columns, a key, or a row of a table.
type Payload row.Row

// Schema returns the payload's columns.
func (p Payload) Schema() Schema { return Schema(row.Row(p).Schema()) }

// ConvertTo sets each field of the struct that value points to from the column of its name. Null
// gives the zero value. A field with no column is an error, but a column needs no field.
func (p Payload) ConvertTo(value any) error { return row.Row(p).Decode(value) }

// Get returns one column's value, as its [Type] says, or nil for null.
func (p Payload) Get(column string) (any, error) { return row.Row(p).Get(column) }

// A PayloadBuilder makes a payload column by column, for schemas that no struct describes.
type PayloadBuilder struct {
	base   row.Row
	values map[string]any
}

// NewPayloadBuilder starts with every column null.
func NewPayloadBuilder(schema Schema) *PayloadBuilder {
	return &PayloadBuilder{base: row.New(row.Schema(schema), nil)}
}

// Set gives a column its value, or null for nil. Finish reports any mistake.
func (b *PayloadBuilder) Set(column string, value any) *PayloadBuilder {
	if b.values == nil {
		b.values = map[string]any{}
	}
	b.values[column] = value
	return b
}

// Finish returns the payload.
func (b *PayloadBuilder) Finish() (Payload, error) {
	finished, err := b.base.With(b.values)
	return Payload(finished), err
}
