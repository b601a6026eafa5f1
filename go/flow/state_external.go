package flow

import (
	"fmt"

	"forebay/internal/row"
)

// tableRow is what owned and joined states have in common.
type tableRow struct{ slot slot }

func (t tableRow) row() row.Row { return row.New(t.slot.column.table.Schema, t.slot.cell.data) }

func (t tableRow) inState(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state %q: %w", t.slot.column.name, err)
}

// Schema returns the columns that the job knows. None is required.
func (t tableRow) Schema() Schema { return Schema(t.slot.column.table.Schema) }

// Get returns the row, and whether there is one. A row whose known columns are all null counts as
// missing.
func (t tableRow) Get() (Payload, bool) { return Payload(t.row()), t.slot.exists() }

// Or returns the row, or else fallback, which it does not store.
func (t tableRow) Or(fallback Payload) Payload {
	if payload, ok := t.Get(); ok {
		return payload
	}
	return fallback
}

// ConvertTo is [Payload.ConvertTo] for the row. If there is none, it returns false and leaves value
// as it was.
func (t tableRow) ConvertTo(value any) (bool, error) {
	payload, ok := t.Get()
	if !ok {
		return false, nil
	}
	return true, t.inState(payload.ConvertTo(value))
}

// A JoinedExternalStateAccessor is one key's row in a table that the job only reads.
type JoinedExternalStateAccessor struct{ tableRow }

// OpenJoinedExternalState opens the row of the input's key, in a [Computation.JoinedExternalState].
func OpenJoinedExternalState(rt Runtime, name string, input Input) (JoinedExternalStateAccessor, error) {
	slot, err := openSlot(rt, joinedState, name, originOf(input))
	return JoinedExternalStateAccessor{tableRow{slot}}, err
}

// An ExternalStateAccessor is one key's row in a table that the job owns.
type ExternalStateAccessor struct{ tableRow }

// OpenExternalState opens the row of the input's key, in a [Computation.ExternalState].
func OpenExternalState(rt Runtime, name string, input Input) (ExternalStateAccessor, error) {
	slot, err := openSlot(rt, ownedState, name, originOf(input))
	return ExternalStateAccessor{tableRow{slot}}, err
}

// ConvertFrom stores the fields of the struct that value points to. Other columns stay as they are.
func (a ExternalStateAccessor) ConvertFrom(value any) error {
	arena := &a.slot.batch.arena
	data, err := arena.keep(a.row().AppendWith(arena.free(), value))
	if err != nil {
		return a.inState(err)
	}
	return a.Set(Payload(row.New(a.row().Schema(), data)))
}

// Builder starts from the present row. Pass what it finishes to Set.
func (a ExternalStateAccessor) Builder() *PayloadBuilder { return &PayloadBuilder{base: a.row()} }

// Set replaces the row. One that is all null clears it.
func (a ExternalStateAccessor) Set(payload Payload) error {
	r := row.Row(payload)
	if schema := a.row().Schema(); !schema.Equal(r.Schema()) && !schema.Equal(r.Schema().Optional()) {
		return a.inState(fatalf("the payload has the columns %v, and not %v", r.Schema().Columns(), schema.Columns()))
	}
	data, err := unlessNull(r)
	if err != nil {
		return a.inState(err)
	}
	return a.slot.setBytes(data)
}

// Clear deletes the whole row, with any columns that the job does not know.
func (a ExternalStateAccessor) Clear() error { return a.slot.setBytes(nil) }
