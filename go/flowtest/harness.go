// Package flowtest runs one computation in a test, with no worker, files or database.
//
// A [Harness] keeps state, tables and timers in memory between batches, and its time moves only
// when the test says so. Any mistake fails the test.
package flowtest

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"forebay/flow"
	"forebay/internal/bridge"
	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
)

// A Harness stands in for the worker.
type Harness struct {
	tb        testing.TB
	step      *graph.Step
	process   bridge.Process
	keySchema row.Schema
	streams   []graph.Stream

	items            map[address]wire.Item
	timers           []pendingTimer
	watermark, clock int64
	partition, ids   int
}

// New checks the computation and starts it with no state.
func New(tb testing.TB, computation *flow.Computation) *Harness {
	tb.Helper()
	h := &Harness{tb: tb, items: map[address]wire.Item{}, watermark: wire.NoWatermark, clock: wire.NoWatermark}
	var err error
	h.step, h.process, err = bridge.Open(computation)
	h.must(err)
	if h.step.Kind == graph.PlainSource {
		h.must(errors.New("the source has no function to test"))
	}
	h.keySchema, err = h.step.KeySchema()
	h.must(err)
	h.streams = slices.Concat(h.step.Inputs, h.step.Outputs)
	return h
}

func (h *Harness) must(err error) {
	if err != nil {
		h.tb.Helper()
		h.tb.Fatalf("flowtest: %v", err)
	}
}

// Process handles the inputs as one batch: messages, then timers, then visits. It judges no message
// late, and fires no timer.
//
// A computation in time order instead gets the inputs one by one, sorted by time, and the watermark
// advances to each before it.
func (h *Harness) Process(inputs ...flow.Input) *Response {
	h.tb.Helper()
	response := h.newResponse()
	h.must(h.handle(inputs, response))
	return response
}

// ProcessError is Process for a batch that must fail. It returns the error.
func (h *Harness) ProcessError(inputs ...flow.Input) error {
	h.tb.Helper()
	err := h.handle(inputs, h.newResponse())
	if err == nil {
		h.must(errors.New("the batch did not fail"))
	}
	return err
}

func (h *Harness) handle(inputs []flow.Input, response *Response) error {
	h.tb.Helper()
	if !h.step.InTimeOrder {
		return h.run(h.request(inputs...), response)
	}
	timeOf := func(input flow.Input) int64 {
		_, _, time := h.request(input).Input(0)
		return time
	}
	inputs = slices.Clone(inputs)
	slices.SortStableFunc(inputs, func(a, b flow.Input) int { return cmp.Compare(timeOf(a), timeOf(b)) })
	for _, input := range inputs {
		if err := h.advance(timeOf(input), response); err != nil {
			return err
		}
		if err := h.run(h.request(input), response); err != nil {
			return err
		}
	}
	return h.advance(h.watermark, response)
}

func (h *Harness) run(request *wire.Request, response *Response) error {
	request.Watermark = h.watermark
	for number, stream := range h.streams {
		request.Streams = append(request.Streams, wire.Stream{Name: stream.ID, Number: int64(number)})
	}
	h.attachState(request)
	result, failure := h.process(h.tb.Context(), request)
	if failure != nil {
		return failure.Err
	}
	h.applyState(result, response)
	h.applyTimers(request, result)
	for _, output := range result.Outputs {
		stream := h.streams[output.Stream]
		response.distribute = append(response.distribute, !output.Undistributed)
		response.messages = append(response.messages, flow.Message{
			Meta:    flow.Meta{StreamID: stream.ID, EventTime: row.TimeAt(output.Time)},
			Payload: flow.Payload(row.New(stream.Schema, output.Payload)),
		})
	}
	return nil
}
