package flow

import (
	"reflect"
	"time"

	"forebay/internal/yson"
)

var ysonCodec = &codec{
	append: func(out []byte, value any) ([]byte, error) {
		out, err := yson.Append(out, value)
		if err != nil && yson.Check(reflect.TypeOf(value)) != nil {
			err = fatalError{err}
		}
		return out, err
	},
	unmarshal: yson.Unmarshal,
	isEmpty:   func(any) bool { return false },
}

// A YSONState is one key's internal state as a Go value. Change the value in place: it is saved
// if the batch succeeds.
type YSONState[T any] struct{ slot slot }

// OpenYSONState opens the state of the input's key. T is any type that YSON holds, most often a
// struct with yson tags. Fields may be added to it and removed between runs.
func OpenYSONState[T any](rt Runtime, name string, input Input) (*YSONState[T], error) {
	slot, err := openSlot(rt, internalState, name, originOf(input))
	if err == nil {
		_, err = load[T](&slot, ysonCodec)
	}
	if err != nil {
		return nil, err
	}
	return &YSONState[T]{slot}, nil
}

// Empty reports whether there is no value.
func (s *YSONState[T]) Empty() bool { return !s.slot.exists() }

// Get returns the value to change, and whether there is one.
func (s *YSONState[T]) Get() (*T, bool) {
	value := take[T](&s.slot, ysonCodec)
	return value, value != nil
}

// Value returns the value to change. If there is none, it stores the zero value first.
func (s *YSONState[T]) Value() *T {
	value, ok := s.Get()
	if !ok {
		value = new(T)
		s.slot.put(nil, value, ysonCodec)
	}
	return value
}

// Clear deletes the state. A value that was got before keeps its content, and is no longer saved.
func (s *YSONState[T]) Clear() { s.slot.put(nil, nil, nil) }

// ExpireAt sets or moves the expiry of the present value, in a [Computation.ExpiringState]. An input
// at or after that event time finds the state missing, and the watermark then deletes it. Changes
// to the value keep the expiry.
func (s *YSONState[T]) ExpireAt(expiry time.Time) error { return s.slot.expireAt(expiry) }

// ReadOnly returns a view through which the state cannot change.
func (s *YSONState[T]) ReadOnly() ReadOnlyYSONState[T] { return ReadOnlyYSONState[T]{s} }

// A ReadOnlyYSONState gives copies of a [YSONState]'s present value.
type ReadOnlyYSONState[T any] struct{ state *YSONState[T] }

// Empty reports whether there is no value.
func (v ReadOnlyYSONState[T]) Empty() bool { return v.state.Empty() }

// Get returns a copy of the value, and whether there is one.
func (v ReadOnlyYSONState[T]) Get() (*T, bool) {
	value := snapshot[T](&v.state.slot, ysonCodec)
	return value, value != nil
}

// Value returns a copy of the value, or else a zero value that it does not store.
func (v ReadOnlyYSONState[T]) Value() *T {
	if value, ok := v.Get(); ok {
		return value
	}
	return new(T)
}
