package flow

import (
	"fmt"
	"time"

	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
)

// A slot is a cell as one input sees it, which depends on the input's time if the state expires.
type slot struct {
	batch  *batch
	column *column
	cell   *cell
	now    int64
}

type stateKind string

const (
	internalState stateKind = "internal"
	ownedState    stateKind = "external"
	joinedState   stateKind = "joined external"
)

func (c *column) kind() stateKind {
	switch {
	case c.table == nil:
		return internalState
	case c.table.Joined():
		return joinedState
	}
	return ownedState
}

func openSlot(rt Runtime, kind stateKind, name string, input origin) (slot, error) {
	b, columns := rt.batch, rt.batch.tables
	if kind == internalState {
		columns = b.states
	}
	for i := range columns {
		column := &columns[i]
		if column.name != name || column.kind() != kind {
			continue
		}
		if !b.handling(input) {
			return slot{}, fatalf("%w: %q was opened for an input that this call was not given", ErrStateNotRead, name)
		}
		cell := &column.cells[b.keyOf[input.index]]
		if column.table != nil && cell.stored == nil {
			return slot{}, fatalf("%w: the worker did not look the key up in %q", ErrStateNotRead, name)
		}
		return slot{b, column, cell, b.timeOf(input.index)}, nil
	}
	if err := graph.CheckStateName(name, kind != internalState); err != nil {
		return slot{}, fatalError{err}
	}
	declared := []string{}
	for _, column := range columns {
		if column.kind() == kind {
			declared = append(declared, column.name)
		}
	}
	return slot{}, fatalf("%w %q: the computation's %s states are %q", ErrUnknownState, name, kind, declared)
}

func (s *slot) expired() bool { return s.cell.expiry <= s.now && s.cell.expiry != wire.Never }

func (s *slot) exists() bool {
	if s.cell.value != nil {
		return !s.expired() && !s.cell.codec.isEmpty(s.cell.value)
	}
	return !s.expired() && len(s.cell.data) > 0
}

// writable refuses a change that would be lost.
func (s *slot) writable() error {
	if s.batch.over {
		return errBatchOver
	}
	return nil
}

// put replaces the cell's content. A state that the input could see keeps its expiry.
func (s *slot) put(data []byte, value any, codec *codec) {
	s.batch.mustBeRunning()
	c := s.cell
	if len(data) == 0 && value == nil || !s.exists() {
		c.expiry = wire.Never
	}
	c.data, c.value, c.codec, c.taken, c.replaced = data, value, codec, value != nil, true
}

func (s *slot) setBytes(data []byte) error {
	err := s.writable()
	if err == nil {
		s.put(data, nil, nil)
	}
	return err
}

// bytes returns what the input sees, which must not be changed.
func (s *slot) bytes() []byte {
	if s.expired() {
		return nil
	}
	data, err := s.batch.encoding(s.cell)
	if err != nil {
		s.batch.fail(fmt.Errorf("state %q: %w", s.column.name, err))
	}
	return data
}

func (s *slot) expireAt(expiry time.Time) error {
	switch {
	case !s.column.expiring:
		return fatalf("state %q cannot expire. Declare it with ExpiringState", s.column.name)
	case !s.exists():
		return fatalf("state %q has no value to expire. Give it one first", s.column.name)
	}
	micros, err := row.Micros(expiry)
	if err != nil {
		return fmt.Errorf("state %q: %w", s.column.name, err)
	}
	if err = s.writable(); err == nil {
		s.cell.expiry = micros
	}
	return err
}

func decode[T any](s *slot, codec *codec, data []byte) (*T, error) {
	value := new(T)
	if err := codec.unmarshal(data, value); err != nil {
		return nil, fatalf("state %q does not hold a %T: %w", s.column.name, value, err)
	}
	return value, nil
}

// load returns the value that all of the key's inputs share, or nil if this one sees none.
func load[T any](s *slot, codec *codec) (*T, error) {
	c := s.cell
	switch {
	case s.expired() || c.value == nil && len(c.data) == 0:
		return nil, nil
	case c.value == nil:
		value, err := decode[T](s, codec, c.data)
		if err == nil {
			c.value, c.codec = value, codec
		}
		return value, err
	}
	value, ok := c.value.(*T)
	if !ok || c.codec != codec {
		return nil, fatalf("state %q is opened in two ways, as a %T and a %T", s.column.name, c.value, value)
	}
	return value, nil
}

// take is load for a handler, which may change the value in place.
func take[T any](s *slot, codec *codec) *T {
	s.batch.mustBeRunning()
	value, err := load[T](s, codec)
	if err != nil {
		s.batch.fail(err)
	}
	s.cell.taken = s.cell.taken || value != nil
	return value
}

// snapshot returns a copy of the value, or nil. Changes to it reach nothing else.
func snapshot[T any](s *slot, codec *codec) *T {
	data := s.bytes()
	if len(data) == 0 {
		return nil
	}
	value, err := decode[T](s, codec, data)
	if err != nil {
		s.batch.fail(err)
	}
	return value
}
