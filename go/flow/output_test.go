package flow_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"forebay/flow"
	"forebay/flowtest"
	"forebay/internal/assert"
)

func TestDistributeIsSetPerMessageAndKeepsTheOrder(t *testing.T) {
	f := newSourceFixture(t)
	r := f.run(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		n := in.(flow.ExtendedMessage).EventTime.Unix()
		out.AddMessage(result(t, rt, n))
		out.AddUndistributedMessage(result(t, rt, n+1))
		out.AddMessage(result(t, rt, n+2))
		return nil
	}, f.word("a", 10), f.word("a", 20))
	assert.Equal(t, numbers(r), []int64{10, 11, 12, 20, 21, 22})
	assert.Equal(t, r.Distribute(), []bool{true, false, true, true, false, true})
	assert.Equal(t, r.Messages()[4].EventTime, at(20))
}

func TestOnlySourceConstructorsAllowUndistributedMessages(t *testing.T) {
	byRow := flow.RowFunc(func(_ context.Context, rt flow.Runtime, _ flow.ExtendedMessage, out flow.OutputCollector) error {
		out.AddUndistributedMessage(result(t, rt, 1))
		return nil
	})
	byBatch := flow.BatchFunc(func(ctx context.Context, rt flow.Runtime, msgs []flow.ExtendedMessage, out flow.OutputCollector) error {
		return byRow(ctx, rt, msgs[0], out.WithParent(msgs[0]))
	})
	row := flowtest.Row{"word": "a", "n": 0}
	for _, c := range []*flow.Computation{flow.NewRowSourceComputation("c", byRow), flow.NewBatchSourceComputation("c", byBatch)} {
		h := flowtest.New(t, c.From(words).To(results))
		assert.Equal(t, h.Process(h.Message("words", row)).Distribute(), []bool{false})
	}
	for _, c := range []*flow.Computation{flow.NewRowComputation("c", byRow), flow.NewBatchComputation("c", byBatch)} {
		h := flowtest.New(t, c.From(words).To(results))
		assert.Is(t, h.ProcessError(h.Message("words", row)), flow.ErrDistributeOnTransform)
	}
}

func TestTransformFiltersByAddingNothing(t *testing.T) {
	f := newFixture(t)
	r := f.run(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		if n := in.(flow.ExtendedMessage).EventTime.Unix(); n != 2 {
			out.AddMessage(result(t, rt, n))
		}
		return nil
	}, f.word("a", 1), f.word("a", 2), f.word("a", 3))
	assert.Equal(t, numbers(r), []int64{1, 3})
	assert.Equal(t, r.Distribute(), []bool{true, true})
}

func TestOutputHasItsParentsTimeUnlessItHasItsOwn(t *testing.T) {
	f := newFixture(t)
	r := f.run(func(rt flow.Runtime, _ flow.Input, out flow.OutputCollector) error {
		for _, own := range []time.Time{{}, at(0), time.Unix(7, 1999)} {
			message := result(t, rt, 0)
			message.EventTime = own
			out.AddMessage(message)
		}
		return nil
	}, f.word("a", -5))
	for i, want := range []time.Time{at(-5), at(0), at(7).Add(time.Microsecond)} {
		assert.Equal(t, r.Messages()[i].EventTime, want)
	}
}

func TestTypedMessageCarriesItsMeta(t *testing.T) {
	f := newFixture(t)
	input := f.word("a", 3)
	r := f.run(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		var typed word
		assert.NoError(t, in.(flow.ExtendedMessage).ConvertTo(&typed))
		assert.Equal(t, typed.Meta, input.Meta)
		typed.Meta.StreamID = "results"
		message, err := flow.ConvertFrom(rt, &typed)
		out.AddMessage(message)
		return err
	}, input)
	assert.Equal(t, r.Rows(), []flowtest.Row{{"word": "a", "n": int64(3)}})
	assert.Equal(t, r.Messages()[0].StreamID, "results")
}

func TestManyLargeOutputsDoNotOverwriteEachOther(t *testing.T) {
	var want []flowtest.Row
	r := newFixture(t).run(func(rt flow.Runtime, _ flow.Input, out flow.OutputCollector) error {
		for n := range int64(400) {
			typed := flow.NewYSONMessage[word]("results")
			typed.Word, typed.N = string(slices.Repeat([]byte{'a' + byte(n%26)}, int(n*n%3000))), n
			message, err := flow.ConvertFrom(rt, typed)
			assert.NoError(t, err)
			out.AddMessage(message)
			want = append(want, flowtest.Row{"word": typed.Word, "n": n})
		}
		return nil
	})
	assert.Equal(t, r.Rows(), want)
}

func collecting(use func(flow.OutputCollector)) call {
	return func(_ flow.Runtime, _ flow.Input, out flow.OutputCollector) error {
		use(out)
		return nil
	}
}

func TestMistakenOutputFailsTheBatch(t *testing.T) {
	f := newFixture(t)
	for want, use := range map[string]func(flow.OutputCollector){
		`unknown output stream "words": the computation declares ["results"]`: func(out flow.OutputCollector) {
			out.AddMessage(f.word("a", 0).Message)
		},
		`stream "results" has the columns`: func(out flow.OutputCollector) {
			out.AddMessage(flow.Message{Meta: flow.Meta{StreamID: "results"}, Payload: f.key("a")})
		},
		`unknown timer stream "": the computation declares ["events" "clock"]`: func(out flow.OutputCollector) {
			out.AddTimer(flow.TimerRequest{TriggerTime: at(1)})
		},
		"no TriggerTime": func(out flow.OutputCollector) { out.AddTimer(flow.TimerRequest{StreamID: "events", Name: "x"}) },
		"not given":      func(out flow.OutputCollector) { out.WithParent(f.word("b", 0)) },
	} {
		assert.Fails(t, f.fail(collecting(use)), want)
	}
	assert.Fails(t, newSourceFixture(t).fail(collecting(func(out flow.OutputCollector) {
		out.AddTimer(flow.TimerRequest{TriggerTime: at(1)})
	})), "a source has no timers")
}

func TestTimedSourceMustDateItsMessages(t *testing.T) {
	undated := &script{func(_ flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		record := in.(flow.ExtendedMessage).Message
		record.StreamID = "results"
		out.AddMessage(record)
		return nil
	}}
	h := flowtest.New(t, flow.NewRowSourceComputation("c", undated).From(words).To(results).Delay(0))
	assert.Fails(t, h.ProcessError(h.Message("words", flowtest.Row{"word": "a", "n": 0})), "need an EventTime")
}

func TestTimersAreReplacedMergedAndCancelled(t *testing.T) {
	f := newFixture(t)
	timer := func(stream, name string, second int64) flow.TimerRequest {
		return flow.TimerRequest{StreamID: stream, Name: name, TriggerTime: at(second)}
	}
	f.run(collecting(func(out flow.OutputCollector) {
		for _, request := range []flow.TimerRequest{
			timer("events", "moved", 9), timer("events", "moved", 1), timer("clock", "moved", 2),
			timer("events", "", 3), timer("events", "", 3), timer("events", "", 4), timer("events", "dropped", 5),
		} {
			out.AddTimer(request)
		}
		out.CancelTimer(timer("events", "", 4))
		out.CancelTimer(flow.TimerRequest{StreamID: "events", Name: "dropped"})
	}))
	assert.Equal(t, f.Timers(f.key("a")), []flow.TimerRequest{timer("events", "moved", 1), timer("clock", "moved", 2), timer("events", "", 3)})
	assert.Equal(t, f.Timers(f.key("b")), nil)
}

func TestForgottenDeclarationsAreNamed(t *testing.T) {
	words := flow.Stream{ID: "words", Schema: flow.NewSchema(flow.Column{Name: "word", Type: flow.TypeText})}
	for want, use := range map[string]flow.RowFunc{
		"Add Timers": func(_ context.Context, _ flow.Runtime, _ flow.ExtendedMessage, out flow.OutputCollector) error {
			out.AddTimer(flow.TimerRequest{TriggerTime: at(1)})
			return nil
		},
		"KeyBy": func(_ context.Context, _ flow.Runtime, msg flow.ExtendedMessage, _ flow.OutputCollector) error {
			_, err := msg.Key.Get("word")
			return err
		},
	} {
		h := flowtest.New(t, flow.NewRowComputation("bare", use).From(words))
		assert.Fails(t, h.ProcessError(h.Message("words", flowtest.Row{"word": "a"})), want)
	}
}
