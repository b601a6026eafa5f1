package flow

import (
	"fmt"
	"time"

	"forebay/internal/row"
)

// Meta is what every message, timer and visit has.
type Meta struct {
	// ID is the worker's name for an input. It is the same on replay, and need not be text.
	ID string
	// StreamID names a message's or a timer's stream.
	StreamID string
	// EventTime is in UTC, to the microsecond. An output that leaves it zero takes its parent's.
	// A source function gets zero for a record that comes with no time, as from a file.
	EventTime time.Time
}

// A Message is a row on a stream.
type Message struct {
	Meta
	Payload Payload
}

// ConvertTo is [Payload.ConvertTo]. If value embeds [YSONMessage], it gets the Meta too.
func (m Message) ConvertTo(value any) error {
	if err := m.Payload.ConvertTo(value); err != nil {
		return fmt.Errorf("stream %q: %w", m.StreamID, err)
	}
	if typed, ok := value.(YSONMessageValue); ok {
		*typed.meta() = m.Meta
	}
	return nil
}

// An Input is an [ExtendedMessage], a [Timer] or a [Visit] that a handler was given. State is bound
// to the key that it arrived with, whatever becomes of its Key field.
type Input interface{ arrival() origin }

// An origin is an input's place in its batch.
type origin struct {
	batch *batch
	index int
}

func (o origin) arrival() origin { return o }

// originOf avoids the call through the interface, which would move every input to the heap.
func originOf(input Input) origin {
	switch input := input.(type) {
	case ExtendedMessage:
		return input.origin
	case Timer:
		return input.origin
	case Visit:
		return input.origin
	case *ExtendedMessage:
		return input.origin
	case *Timer:
		return input.origin
	case *Visit:
		return input.origin
	}
	return origin{}
}

// An ExtendedMessage is an input message with its key. In a source, the key has no columns and
// stands for the partition.
type ExtendedMessage struct {
	Message
	Key Payload
	origin
}

// A Timer is a timer that has fallen due.
type Timer struct {
	Meta
	Key Payload
	// Name and TriggerTime are as it was set.
	Name        string
	TriggerTime time.Time
	origin
}

// A Visit presents a key that has state or timers.
type Visit struct {
	Meta
	Key Payload
	origin
}

// YSONMessage makes the struct that embeds it a typed message, for [ConvertFrom].
type YSONMessage struct {
	Meta Meta `yson:"-"`
}

func (m *YSONMessage) meta() *Meta { return &m.Meta }

// A YSONMessageValue is a pointer to a struct that embeds [YSONMessage].
type YSONMessageValue interface{ meta() *Meta }

// NewYSONMessage returns an empty typed message for an output stream.
func NewYSONMessage[T any, PT interface {
	*T
	YSONMessageValue
}](streamID string) PT {
	message := PT(new(T))
	message.meta().StreamID = streamID
	return message
}

// ConvertFrom encodes a typed message for the output stream that its Meta names.
func ConvertFrom(rt Runtime, value YSONMessageValue) (Message, error) {
	meta := *value.meta()
	stream, err := rt.batch.output(meta.StreamID)
	if err != nil {
		return Message{}, err
	}
	data, err := rt.batch.arena.keep(row.New(stream.Schema, nil).AppendWith(rt.batch.arena.free(), value))
	if err != nil {
		return Message{}, fmt.Errorf("stream %q: %w", meta.StreamID, err)
	}
	return Message{meta, Payload(row.New(stream.Schema, data))}, nil
}
