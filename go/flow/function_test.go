package flow_test

import (
	"context"
	"slices"
	"testing"

	"forebay/flow"
	"forebay/flowtest"
	"forebay/internal/assert"
)

// batches handles every kind of input by batch, with one call.
type batches func(flow.Runtime, []flow.Input, flow.OutputCollector) error

func inputs[I flow.Input](typed []I) (all []flow.Input) {
	for _, input := range typed {
		all = append(all, input)
	}
	return all
}

func (b batches) OnMessages(_ context.Context, rt flow.Runtime, in []flow.ExtendedMessage, out flow.OutputCollector) error {
	return b(rt, inputs(in), out)
}

func (b batches) OnTimers(_ context.Context, rt flow.Runtime, in []flow.Timer, out flow.OutputCollector) error {
	return b(rt, inputs(in), out)
}

func (b batches) OnVisits(_ context.Context, rt flow.Runtime, in []flow.Visit, out flow.OutputCollector) error {
	return b(rt, inputs(in), out)
}

func newBatchFixture(t *testing.T, fn batches) *fixture {
	c := flow.NewBatchComputation("step", fn).From(words).KeyBy("word").To(results).State("kept").Timers("events").VisitAtEnd()
	return &fixture{Harness: flowtest.New(t, c), t: t}
}

func TestBatchFunctionGetsEachKindAtOnceWithEachKeysState(t *testing.T) {
	var sizes []int
	f := newBatchFixture(t, func(rt flow.Runtime, all []flow.Input, out flow.OutputCollector) error {
		sizes = append(sizes, len(all))
		for _, in := range all {
			assert.NoError(t, increment(rt, in, out))
		}
		return nil
	})
	a, b := f.key("a"), f.key("b")
	f.Process(f.Visit(a), f.Visit(b), f.Timer(b, flow.TimerRequest{TriggerTime: at(1)}), f.word("a", 0), f.word("b", 0), f.word("a", 0))
	assert.Equal(t, sizes, []int{3, 1, 2})
	assert.Equal(t, []int64{f.count("kept", "a"), f.count("kept", "b")}, []int64{3, 3})
}

func TestBatchOutputFollowsItsParents(t *testing.T) {
	f := newBatchFixture(t, func(rt flow.Runtime, all []flow.Input, out flow.OutputCollector) error {
		for i, in := range slices.Backward(all) {
			out.WithParent(in).AddMessage(result(t, rt, int64(i)))
			out.WithParent(in).AddTimer(flow.TimerRequest{Name: "last", TriggerTime: at(int64(100 + i))})
		}
		return nil
	})
	r := f.Process(f.word("a", 7), f.word("b", 5), f.word("a", 6))
	assert.Equal(t, numbers(r), []int64{0, 1, 2})
	assert.Equal(t, r.Messages()[2].EventTime, at(6))
	assert.Equal(t, f.Timers(f.key("a")), []flow.TimerRequest{{StreamID: "events", Name: "last", TriggerTime: at(102)}})
}

func TestBatchTimerNeedsAParentEvenInABatchOfOne(t *testing.T) {
	f := newBatchFixture(t, func(_ flow.Runtime, _ []flow.Input, out flow.OutputCollector) error {
		out.AddTimer(flow.TimerRequest{TriggerTime: at(1)})
		return nil
	})
	assert.Fails(t, f.ProcessError(f.word("a", 0)), "use WithParent")
}

func TestBatchMessageNeedsAParent(t *testing.T) {
	f := newBatchFixture(t, func(rt flow.Runtime, _ []flow.Input, out flow.OutputCollector) error {
		out.AddMessage(result(t, rt, 1))
		return nil
	})
	assert.Fails(t, f.ProcessError(f.word("a", 0)), "use WithParent")
}

func TestPanicNamesItsLine(t *testing.T) {
	err := newFixture(t).fail(func(flow.Runtime, flow.Input, flow.OutputCollector) error {
		var counts map[string]int
		counts["a"]++
		return nil
	})
	assert.Fails(t, err, "panic at ", "function_test.go:", "nil map")
}
