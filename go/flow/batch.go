package flow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
)

const noInput = -1

// A batch is one request while its handlers run.
type batch struct {
	*processor
	request         *wire.Request
	inputs, outputs []numberedStream

	// keys are the distinct keys, and keyOf gives each input's place among them.
	keys  [][]byte
	keyOf []int
	// states and tables are in the order of their declarations.
	states, tables []column

	// current is the input that a row function is handling.
	current int
	// fault is the first error of a method that has no way to return one.
	fault  error
	over   bool
	arena  arena
	result wire.Result
}

type numberedStream struct {
	graph.Stream
	number int64
}

func newBatch(p *processor, request *wire.Request) (b *batch, err error) {
	b = &batch{processor: p, request: request, current: noInput}
	if b.inputs, err = number(p.step.Inputs, request.Streams); err != nil {
		return nil, err
	}
	if b.outputs, err = number(p.step.Outputs, request.Streams); err != nil {
		return nil, err
	}
	for i := range request.Messages {
		if stream := request.Messages[i].Stream; b.input(stream) == nil {
			return nil, fmt.Errorf("the worker sent a message of stream %d, which is not an input", stream)
		}
	}
	return b, b.loadColumns(b.indexKeys())
}

func number(declared []graph.Stream, sent []wire.Stream) ([]numberedStream, error) {
	streams := make([]numberedStream, len(declared))
	for i, stream := range declared {
		found := slices.IndexFunc(sent, func(s wire.Stream) bool { return s.Name == stream.ID })
		if found < 0 {
			return nil, fmt.Errorf("the worker does not know stream %q", stream.ID)
		}
		streams[i] = numberedStream{stream, sent[found].Number}
	}
	return streams, nil
}

func (b *batch) indexKeys() map[string]int {
	count := b.request.Inputs()
	distinct := count
	if len(b.keySchema.Columns()) == 0 {
		distinct = 1
	}
	places := make(map[string]int, distinct)
	b.keys, b.keyOf = make([][]byte, 0, distinct), make([]int, count)
	for i := range count {
		_, key, _ := b.request.Input(i)
		place, known := places[wire.View(key)]
		if !known {
			place, b.keys = len(b.keys), append(b.keys, key)
			places[wire.View(key)] = place
		}
		b.keyOf[i] = place
	}
	return places
}

func (b *batch) input(number int64) *numberedStream {
	for i := range b.inputs {
		if b.inputs[i].number == number {
			return &b.inputs[i]
		}
	}
	return nil
}

func (b *batch) output(id string) (*numberedStream, error) {
	for i := range b.outputs {
		if b.outputs[i].ID == id {
			return &b.outputs[i], nil
		}
	}
	declared := namesOf(b.outputs, func(s numberedStream) string { return s.ID })
	return nil, fatalf("unknown output stream %q: the computation declares %q", id, declared)
}

func namesOf[T any](all []T, name func(T) string) []string {
	names := make([]string, len(all))
	for i, one := range all {
		names[i] = name(one)
	}
	return names
}

func (b *batch) key(data []byte) Payload { return Payload(row.New(b.keySchema, data)) }

func (b *batch) message(index int) ExtendedMessage {
	m := &b.request.Messages[index]
	stream := b.input(m.Stream)
	message := Message{Meta{m.ID, stream.ID, row.TimeAt(m.Time)}, Payload(row.New(stream.Schema, m.Payload))}
	if m.Time == 0 && b.step.Kind == graph.SourceFunction {
		// Otherwise a record that is passed on undated would seem to be dated 1970.
		message.EventTime = time.Time{}
	}
	return ExtendedMessage{message, b.key(m.Key), origin{b, index}}
}

func (b *batch) timer(index int) Timer {
	t := &b.request.Timers[index-len(b.request.Messages)]
	return Timer{Meta{t.ID, t.Stream, row.TimeAt(t.Time)}, b.key(t.Key), t.Name, row.TimeAt(t.Trigger), origin{b, index}}
}

func (b *batch) visit(index int) Visit {
	v := &b.request.Visits[index-len(b.request.Messages)-len(b.request.Timers)]
	return Visit{Meta{ID: v.ID, EventTime: row.TimeAt(v.Time)}, b.key(v.Key), origin{b, index}}
}

func (b *batch) timeOf(index int) int64 {
	_, _, micros := b.request.Input(index)
	return micros
}

// handling reports whether the running call was given this input.
func (b *batch) handling(input origin) bool {
	return input.batch == b && !b.over && (b.current == noInput || b.current == input.index)
}

var errBatchOver = fatalf("a state or a collector was used after its batch had ended")

// mustBeRunning is for methods that return no error, whose effect would otherwise be lost.
func (b *batch) mustBeRunning() {
	if b.over {
		panic(errBatchOver)
	}
}

func (b *batch) fail(err error) {
	b.mustBeRunning()
	if b.fault == nil {
		b.fault = err
	}
}

// finish completes the result, once every handler has succeeded.
func (b *batch) finish() (err error) {
	if b.result.Internal, err = b.changes(b.states); err != nil {
		return err
	}
	if b.result.External, err = b.changes(b.tables); err != nil {
		return err
	}
	slices.SortStableFunc(b.result.Outputs, func(x, y wire.Output) int { return cmp.Compare(x.Parent, y.Parent) })
	slices.SortStableFunc(b.result.Timers, func(x, y wire.NewTimer) int { return cmp.Compare(x.Parent, y.Parent) })
	return nil
}
