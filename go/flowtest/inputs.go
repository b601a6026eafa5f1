package flowtest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"forebay/flow"
	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
)

// A Row is values by column. One that is left out is null. Rows from the harness have the Go types
// that [flow.Type] lists, and leave nulls out.
type Row map[string]any

func (h *Harness) payload(what string, schema row.Schema, values Row) row.Row {
	h.tb.Helper()
	payload, err := row.New(schema, nil).With(values)
	if err != nil {
		h.must(fmt.Errorf("%s: %w", what, err))
	}
	return payload
}

func (h *Harness) values(payload row.Row) Row {
	h.tb.Helper()
	values := Row{}
	for _, name := range payload.Schema().Names() {
		value, err := payload.Get(name)
		if h.must(err); value != nil {
			values[name] = value
		}
	}
	return values
}

// Key makes a key from its columns. In a source, Key(nil) is the present partition.
func (h *Harness) Key(values Row) flow.Payload {
	h.tb.Helper()
	return flow.Payload(h.payload("the key", h.keySchema, values))
}

// SetPartition chooses the partition that a source reads from now on. The first is 0.
func (h *Harness) SetPartition(partition int) {
	h.tb.Helper()
	if h.step.Kind == graph.Transform {
		h.must(errors.New("only a source has partitions"))
	}
	h.partition = partition
}

// Message makes a message of an input stream at the time 0, with the key that its columns give.
func (h *Harness) Message(streamID string, values Row) flow.ExtendedMessage {
	h.tb.Helper()
	return h.MessageAt(row.TimeAt(0), streamID, values)
}

// MessageAt is Message with an event time.
func (h *Harness) MessageAt(eventTime time.Time, streamID string, values Row) flow.ExtendedMessage {
	h.tb.Helper()
	payload := h.payload(fmt.Sprintf("stream %q", streamID), h.streams[h.inputNumber(streamID)].Schema, values)
	key := Row{}
	for _, column := range h.step.KeyColumns {
		key[column] = values[column]
	}
	return flow.ExtendedMessage{
		Message: flow.Message{Meta: h.meta(streamID, eventTime), Payload: flow.Payload(payload)},
		Key:     h.Key(key),
	}
}

// Timer makes a timer that has fallen due, whether or not it was set.
func (h *Harness) Timer(key flow.Payload, timer flow.TimerRequest) flow.Timer {
	if timer.StreamID == "" && len(h.step.Timers) == 1 {
		timer.StreamID = h.step.Timers[0].ID
	}
	return flow.Timer{Meta: h.meta(timer.StreamID, timer.TriggerTime), Key: key, Name: timer.Name, TriggerTime: timer.TriggerTime}
}

// Visit makes a visit to a key, as of the watermark.
func (h *Harness) Visit(key flow.Payload) flow.Visit {
	now := h.watermark
	if now == wire.NoWatermark {
		now = 0
	}
	return flow.Visit{Meta: h.meta("", row.TimeAt(now)), Key: key}
}

func (h *Harness) meta(streamID string, eventTime time.Time) flow.Meta {
	h.ids++
	return flow.Meta{ID: fmt.Sprint("input-", h.ids), StreamID: streamID, EventTime: eventTime}
}

func (h *Harness) inputNumber(streamID string) int {
	h.tb.Helper()
	number := slices.IndexFunc(h.step.Inputs, func(s graph.Stream) bool { return s.ID == streamID })
	if number < 0 {
		h.must(fmt.Errorf("%q is not an input stream of %q", streamID, h.step.ID))
	}
	return number
}

func (h *Harness) micros(t time.Time) int64 {
	h.tb.Helper()
	micros, err := row.Micros(t)
	h.must(err)
	return micros
}

func data(payload flow.Payload) []byte { return row.Row(payload).Data() }

func (h *Harness) request(inputs ...flow.Input) *wire.Request {
	h.tb.Helper()
	request := new(wire.Request)
	for _, input := range inputs {
		switch in := input.(type) {
		case flow.ExtendedMessage:
			request.Messages = append(request.Messages, wire.Message{
				ID: in.ID, Time: h.micros(in.EventTime), Stream: int64(h.inputNumber(in.StreamID)), Key: data(in.Key), Payload: data(in.Payload),
			})
		case flow.Timer:
			request.Timers = append(request.Timers, wire.Call{
				ID: in.ID, Time: h.micros(in.EventTime), Stream: in.StreamID, Key: data(in.Key), Name: in.Name, Trigger: h.micros(in.TriggerTime),
			})
		case flow.Visit:
			request.Visits = append(request.Visits, wire.Call{ID: in.ID, Time: h.micros(in.EventTime), Key: data(in.Key)})
		default:
			h.must(fmt.Errorf("a %T is not a message, a timer or a visit", input))
		}
	}
	return request
}
