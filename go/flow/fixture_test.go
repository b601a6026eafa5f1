package flow_test

import (
	"context"
	"testing"
	"time"

	"forebay/flow"
	"forebay/flowtest"
	"forebay/internal/assert"
)

type word struct {
	flow.YSONMessage
	Word string `yson:"word"`
	N    int64  `yson:"n"`
}

type tally struct {
	Count int64   `yson:"count"`
	Note  *string `yson:"note"`
}

var (
	words   = flow.NewYSONStream[word]("words")
	results = flow.NewYSONStream[word]("results")
	table   = flow.Table{Database: "test.db", Name: "tallies", Schema: flow.SchemaOf[tally]()}
)

type call func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error

// A script handles every kind of input with the call that the test has last given it.
type script struct{ call call }

func (s *script) OnMessage(_ context.Context, rt flow.Runtime, in flow.ExtendedMessage, out flow.OutputCollector) error {
	return s.call(rt, in, out)
}

func (s *script) OnTimer(_ context.Context, rt flow.Runtime, in flow.Timer, out flow.OutputCollector) error {
	return s.call(rt, in, out)
}

func (s *script) OnVisit(_ context.Context, rt flow.Runtime, in flow.Visit, out flow.OutputCollector) error {
	return s.call(rt, in, out)
}

type fixture struct {
	*flowtest.Harness
	script
	t *testing.T
}

// newFixture has a transform with one of everything.
func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.Harness = flowtest.New(t, flow.NewRowComputation("step", &f.script).From(words).KeyBy("word").To(results).
		State("kept").ExpiringState("brief").Timers("events").ClockTimers("clock").
		ExternalState("/owned", table).JoinedExternalState("/joined", table, time.Minute))
	return f
}

func newSourceFixture(t *testing.T) *fixture {
	f := &fixture{t: t}
	f.Harness = flowtest.New(t, flow.NewRowSourceComputation("step", &f.script).From(words).To(results).State("kept"))
	return f
}

func at(second int64) time.Time { return time.Unix(second, 0).UTC() }

func (f *fixture) key(word string) flow.Payload { return f.Key(flowtest.Row{"word": word}) }

func (f *fixture) word(word string, second int64) flow.ExtendedMessage {
	return f.MessageAt(at(second), "words", flowtest.Row{"word": word, "n": second})
}

func (f *fixture) orOneWord(inputs []flow.Input) []flow.Input {
	if len(inputs) == 0 {
		return []flow.Input{f.word("a", 0)}
	}
	return inputs
}

// run handles a batch, by default of one message with the key "a".
func (f *fixture) run(c call, inputs ...flow.Input) *flowtest.Response {
	f.t.Helper()
	f.call = c
	return f.Process(f.orOneWord(inputs)...)
}

func (f *fixture) fail(c call, inputs ...flow.Input) error {
	f.t.Helper()
	f.call = c
	return f.ProcessError(f.orOneWord(inputs)...)
}

// count returns the stored count of a key, or -1 if it has no state.
func (f *fixture) count(name, word string) int64 {
	stored := tally{Count: -1}
	f.YSONState(name, f.key(word), &stored)
	return stored.Count
}

// opening gives the call that opens a state and passes it to use.
func opening[S any](open func(flow.Runtime, string, flow.Input) (S, error), name string, use func(S)) call {
	return func(rt flow.Runtime, in flow.Input, _ flow.OutputCollector) error {
		state, err := open(rt, name, in)
		if err == nil && use != nil {
			use(state)
		}
		return err
	}
}

func result(t *testing.T, rt flow.Runtime, n int64) flow.Message {
	typed := flow.NewYSONMessage[word]("results")
	typed.N = n
	message, err := flow.ConvertFrom(rt, typed)
	assert.NoError(t, err)
	return message
}

func numbers(r *flowtest.Response) (all []int64) {
	for _, row := range r.Rows() {
		all = append(all, row["n"].(int64))
	}
	return all
}

func second[A, B any](_ A, b B) B { return b }
