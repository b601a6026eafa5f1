package wire

import (
	"fmt"
	"math"
)

// Times are microseconds since 1970, or one of these.
const (
	Never       = math.MaxInt64
	NoWatermark = math.MinInt64
)

// A Request is any of the service's requests, since they agree on the fields that they share.
// It points into the bytes that it was read from.
type Request struct {
	// ID and Job are encoded GUIDs.
	ID, Job     string
	Computation string
	HasJobInfo  bool
	JobStreams  []Stream
	// Streams, if there are any, replace the job's for this request.
	Streams []Stream

	Messages       []Message
	Timers, Visits []Call
	// Watermark is the least of the streams'.
	Watermark                  int64
	Internal, External, Joined []State
}

// A Stream gives a stream the number by which messages name it.
type Stream struct {
	Name   string
	Number int64
	Schema []byte
}

// A Message is an input from a stream.
type Message struct {
	ID           string
	Time, Stream int64
	Key, Payload []byte
}

// A Call is a timer that fired, or a visit.
type Call struct {
	ID, Stream, Name string
	Time, Trigger    int64
	Key              []byte
}

// A State holds the items of one name. A table's has a schema.
type State struct {
	Name   string
	Schema []byte
	Items  []Item
}

// An Item is one key's state. With no data, it is absent or deleted.
type Item struct {
	Key, Data []byte
	ExpiresAt int64
}

// ReadRequest reads data, which must never change again.
func ReadRequest(data []byte) (*Request, error) {
	var err error
	r := reader{rest: data, err: &err}
	request := &Request{Messages: make([]Message, 0, r.count(6)), Watermark: NoWatermark}
	for watermarks := 0; r.next(); {
		switch r.number {
		case 1:
			request.ID = View(r.bytes)
		case 2:
			request.Job = View(r.bytes)
		case 3:
			request.Computation = View(r.bytes)
		case 4:
			request.HasJobInfo = true
			for info := r.inner(); info.next(); {
				if info.number == 3 {
					request.JobStreams = append(request.JobStreams, readStream(info.inner()))
				}
			}
		case 5:
			request.Streams = append(request.Streams, readStream(r.inner()))
		case 6:
			request.Messages = append(request.Messages, readMessage(r.inner()))
		case 7:
			request.Timers = append(request.Timers, readCall(r.inner()))
		case 8:
			request.Internal = append(request.Internal, readState(r.inner()))
		case 9:
			request.External = append(request.External, readState(r.inner()))
		case 10:
			if watermark := readWatermark(r.inner()); watermarks == 0 || watermark < request.Watermark {
				request.Watermark = watermark
			}
			watermarks++
		case 11:
			request.Visits = append(request.Visits, readCall(r.inner()))
		case 12:
			request.Joined = append(request.Joined, readState(r.inner()))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the request is not protobuf: %w", err)
	}
	return request, nil
}

func readStream(r reader) (stream Stream) {
	for r.next() {
		switch r.number {
		case 1:
			stream.Name = View(r.bytes)
		case 2:
			stream.Number = int64(r.value)
		case 3:
			stream.Schema = r.bytes
		}
	}
	return stream
}

func readWatermark(r reader) (watermark int64) {
	for r.next() {
		if r.number == 2 {
			watermark = int64(r.value)
		}
	}
	return watermark
}

func readMessage(r reader) (message Message) {
	for r.next() {
		switch r.number {
		case 1:
			message.readRow(r.inner())
		case 2:
			message.Key = r.bytes
		}
	}
	return message
}

func (m *Message) readRow(r reader) {
	for r.next() {
		switch r.number {
		case 1:
			m.ID = View(r.bytes)
		case 4:
			m.Payload = r.bytes
		case 5:
			m.Stream = int64(r.value)
		case 6:
			m.Time = int64(r.value)
		}
	}
}

func readCall(r reader) (call Call) {
	for r.next() {
		switch r.number {
		case 1:
			call.ID = View(r.bytes)
		case 3:
			call.Time = int64(r.value)
		case 4:
			call.Stream = View(r.bytes)
		case 5:
			call.Key = r.bytes
		case 6:
			call.Trigger = int64(r.value)
		case 100:
			call.Name = string(r.bytes)
		}
	}
	return call
}

func readState(r reader) State {
	state := State{Items: make([]Item, 0, r.count(3))}
	for r.next() {
		switch r.number {
		case 1:
			state.Name = View(r.bytes)
		case 2:
			state.Schema = r.bytes
		case 3:
			state.Items = append(state.Items, readItem(r.inner()))
		}
	}
	return state
}

func readItem(r reader) Item {
	item, reset := Item{ExpiresAt: Never}, false
	for r.next() {
		switch r.number {
		case 1:
			item.Key = r.bytes
		case 2:
			reset = r.value != 0
		case 3:
			item.Data = r.bytes
		case 100:
			item.ExpiresAt = int64(r.value)
		}
	}
	if reset {
		item.Data = nil
	}
	return item
}

// Inputs counts the messages, timers and visits. In that order they are numbered from 0.
func (r *Request) Inputs() int { return len(r.Messages) + len(r.Timers) + len(r.Visits) }

// Input returns what all kinds of input have.
func (r *Request) Input(i int) (id string, key []byte, time int64) {
	if i < len(r.Messages) {
		message := &r.Messages[i]
		return message.ID, message.Key, message.Time
	}
	calls := r.Timers
	if i -= len(r.Messages); i >= len(calls) {
		calls, i = r.Visits, i-len(calls)
	}
	return calls[i].ID, calls[i].Key, calls[i].Time
}
