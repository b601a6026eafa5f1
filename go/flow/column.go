package flow

import (
	"bytes"
	"fmt"
	"slices"

	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
)

// A column is one state for all the keys of a batch.
type column struct {
	name     string
	expiring bool
	// table and its schema as the worker sent it are nil for an internal state.
	table      *graph.Table
	sentSchema []byte
	cells      []cell
}

// A cell is one state of one key.
type cell struct {
	// stored is what the worker sent, if anything.
	stored *wire.Item
	// data is the present encoding, or empty for none.
	data   []byte
	expiry int64
	// value is data decoded by codec. Once a handler has taken it, data may be out of date.
	value           any
	codec           *codec
	taken, replaced bool
}

// A codec encodes the values of typed states.
type codec struct {
	append    func(out []byte, value any) ([]byte, error)
	unmarshal func(data []byte, value any) error
	// isEmpty tells a value whose encoding is empty, which is to say missing.
	isEmpty func(value any) bool
}

func (b *batch) loadColumns(places map[string]int) error {
	for _, state := range b.step.States {
		c := column{name: state.Name, expiring: state.Expiring}
		if err := c.load(b.request.Internal, places); err != nil {
			return err
		}
		b.states = append(b.states, c)
	}
	for i, table := range b.step.Tables {
		c, sent := column{name: table.Name, table: &b.step.Tables[i]}, b.request.External
		if table.Joined() {
			sent = b.request.Joined
		}
		if err := c.load(sent, places); err != nil {
			return fmt.Errorf("state %q: %w", c.name, err)
		}
		b.tables = append(b.tables, c)
	}
	return nil
}

func (c *column) load(sent []wire.State, places map[string]int) (err error) {
	c.cells = slices.Repeat([]cell{{expiry: wire.Never}}, len(places))
	for _, state := range sent {
		if state.Name != c.name {
			continue
		}
		c.sentSchema = state.Schema
		for i := range state.Items {
			item := &state.Items[i]
			if c.table != nil {
				if item.Data, err = unlessNull(row.New(c.table.Schema, item.Data)); err != nil {
					return err
				}
			}
			if place, ok := places[wire.View(item.Key)]; ok {
				c.cells[place] = cell{stored: item, data: item.Data, expiry: item.ExpiresAt}
			}
		}
	}
	return nil
}

// unlessNull returns a table row's data, or none if it is all null and so missing.
func unlessNull(r row.Row) ([]byte, error) {
	if null, err := r.IsNull(); null || err != nil {
		return nil, err
	}
	return r.Data(), nil
}

// encoding returns the cell's present bytes.
func (b *batch) encoding(c *cell) ([]byte, error) {
	if !c.taken {
		return c.data, nil
	}
	return b.arena.keep(c.codec.append(b.arena.free(), c.value))
}

// changes lists the cells that differ from what the worker has.
func (b *batch) changes(columns []column) (states []wire.State, err error) {
	for _, column := range columns {
		var items []wire.Item
		for place := range column.cells {
			c, before := &column.cells[place], &wire.Item{}
			data, err := b.encoding(c)
			if err != nil {
				return nil, fmt.Errorf("state %q: %w", column.name, err)
			}
			if c.stored != nil {
				before = c.stored
			}
			same := bytes.Equal(data, before.Data) && (len(data) == 0 || c.expiry == before.ExpiresAt)
			// The worker may hold an expired item that it did not send, or a row of only nulls.
			if unseen := column.expiring || column.table != nil; same && !(unseen && c.replaced && len(data) == 0) {
				continue
			}
			if items == nil {
				items = make([]wire.Item, 0, len(column.cells)-place)
			}
			items = append(items, wire.Item{Key: b.keys[place], Data: data, ExpiresAt: c.expiry})
		}
		if items != nil {
			states = append(states, wire.State{Name: column.name, Schema: column.sentSchema, Items: items})
		}
	}
	return states, nil
}
