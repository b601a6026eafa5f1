package flow

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"forebay/internal/wire"
)

var protoCodec = &codec{
	append: func(out []byte, value any) ([]byte, error) {
		// An unchanged message must give the bytes that it came from, or it would be written again.
		return proto.MarshalOptions{Deterministic: true}.MarshalAppend(out, value.(proto.Message))
	},
	unmarshal: func(data []byte, value any) error { return proto.Unmarshal(data, value.(proto.Message)) },
	isEmpty: func(value any) bool {
		message := value.(proto.Message).ProtoReflect()
		empty := len(message.GetUnknown()) == 0
		message.Range(func(protoreflect.FieldDescriptor, protoreflect.Value) bool {
			empty = false
			return false
		})
		return empty
	},
}

// A ProtoPointer is a pointer to the generated message type T.
type ProtoPointer[T any] interface {
	*T
	proto.Message
}

// A ProtoState is one key's internal state as a Protobuf message. Change the message in place: it
// is saved if the batch succeeds. A message with no field set has no bytes, so it counts as missing.
type ProtoState[T any, PT ProtoPointer[T]] struct{ slot slot }

// OpenProtoState opens the state of the input's key.
func OpenProtoState[T any, PT ProtoPointer[T]](rt Runtime, name string, input Input) (*ProtoState[T, PT], error) {
	slot, err := openSlot(rt, internalState, name, originOf(input))
	if err == nil {
		_, err = load[T](&slot, protoCodec)
	}
	if err != nil {
		return nil, err
	}
	return &ProtoState[T, PT]{slot}, nil
}

// Empty reports whether there is no message.
func (s *ProtoState[T, PT]) Empty() bool { return !s.slot.exists() }

// Get returns the message to change, and whether there is one.
func (s *ProtoState[T, PT]) Get() (PT, bool) {
	if s.Empty() {
		return nil, false
	}
	value := take[T](&s.slot, protoCodec)
	return value, value != nil
}

// Or returns the message to change. If there is none, fallback becomes the state, so do not share
// one fallback between keys.
func (s *ProtoState[T, PT]) Or(fallback PT) PT {
	value := PT(take[T](&s.slot, protoCodec))
	switch {
	case value == nil:
		value = cmp.Or(fallback, new(T))
		s.slot.put(nil, (*T)(value), protoCodec)
	case s.Empty():
		// The handler may still hold this blank message, so it is filled and not replaced.
		proto.Merge(value, fallback)
		s.slot.cell.expiry = wire.Never
	}
	return value
}

// Set makes value the state. Later changes to it in this batch are saved too.
func (s *ProtoState[T, PT]) Set(value PT) error {
	if value == nil {
		return fatalf("state %q cannot be set to nil. Use Clear", s.slot.column.name)
	}
	if err := proto.CheckInitialized(value); err != nil {
		return fmt.Errorf("state %q: %w", s.slot.column.name, err)
	}
	err := s.slot.writable()
	if err == nil {
		s.slot.put(nil, (*T)(value), protoCodec)
	}
	return err
}

// Clear deletes the state.
func (s *ProtoState[T, PT]) Clear() { s.slot.put(nil, nil, nil) }

// ExpireAt is as [YSONState.ExpireAt].
func (s *ProtoState[T, PT]) ExpireAt(expiry time.Time) error { return s.slot.expireAt(expiry) }

// ReadOnly returns a view through which the state cannot change.
func (s *ProtoState[T, PT]) ReadOnly() ReadOnlyProtoState[T, PT] { return ReadOnlyProtoState[T, PT]{s} }

// A ReadOnlyProtoState gives copies of a [ProtoState]'s present message.
type ReadOnlyProtoState[T any, PT ProtoPointer[T]] struct{ state *ProtoState[T, PT] }

// Empty reports whether there is no message.
func (v ReadOnlyProtoState[T, PT]) Empty() bool { return v.state.Empty() }

// Get returns a copy of the message, and whether there is one.
func (v ReadOnlyProtoState[T, PT]) Get() (PT, bool) {
	value := snapshot[T](&v.state.slot, protoCodec)
	return value, value != nil
}

// Or returns a copy of the message, or else fallback, which it does not store.
func (v ReadOnlyProtoState[T, PT]) Or(fallback PT) PT {
	if value, ok := v.Get(); ok {
		return value
	}
	return fallback
}
