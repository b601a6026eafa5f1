package flow_test

import (
	"errors"
	"testing"

	"forebay/flow"
	"forebay/internal/assert"
)

type tallyState = *flow.YSONState[tally]

func withTally(name string, use func(tallyState)) call {
	return opening(flow.OpenYSONState[tally], name, use)
}

var increment = withTally("kept", func(s tallyState) { s.Value().Count++ })

func TestMissingYSONStateIsEmptyUntilValueCreatesIt(t *testing.T) {
	f := newFixture(t)
	f.run(withTally("kept", func(s tallyState) {
		value, ok := s.Get()
		assert.Equal(t, []bool{s.Empty(), ok, value == nil}, []bool{true, false, true})
		assert.Equal(t, *s.Value(), tally{})
		assert.Equal(t, []bool{s.Empty(), second(s.Get())}, []bool{false, true})
	}))
	assert.Equal(t, f.count("kept", "a"), 0)
}

func TestChangesInPlaceAreSavedPerKey(t *testing.T) {
	f := newFixture(t)
	f.run(increment, f.word("a", 0), f.word("b", 0), f.word("a", 0))
	f.run(withTally("kept", func(s tallyState) {
		value, _ := s.Get()
		value.Count += 10
	}))
	assert.Equal(t, []int64{f.count("kept", "a"), f.count("kept", "b"), f.count("kept", "c")}, []int64{12, 1, -1})
}

func TestFailedBatchKeepsNothing(t *testing.T) {
	broken := errors.New("broken")
	for _, end := range []func() error{func() error { return broken }, func() error { panic(broken) }} {
		f := newFixture(t)
		f.run(increment)
		err := f.fail(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
			assert.NoError(t, errors.Join(increment(rt, in, out), countRow(rt, in, out)))
			out.AddTimer(flow.TimerRequest{StreamID: "events", TriggerTime: at(9)})
			if in.(flow.ExtendedMessage).EventTime.Equal(at(2)) {
				return end()
			}
			return nil
		}, f.word("a", 1), f.word("b", 2))
		assert.Fails(t, err, "broken")
		assert.Equal(t, []int64{f.count("kept", "a"), f.count("kept", "b")}, []int64{1, -1})
		assert.Equal(t, len(f.Timers(f.key("a")))+len(f.ExternalState("/owned", f.key("a"))), 0)
	}
}

func TestOnlyChangedStateGoesToTheWorker(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, f.run(withTally("kept", tallyState.Clear)).Written(), nil)
	assert.Equal(t, f.run(increment, f.word("a", 0), f.word("a", 0)).Written(), []string{"kept"})
	assert.Equal(t, f.run(withTally("kept", func(s tallyState) { s.Value() })).Written(), nil)
	assert.Equal(t, f.run(withTally("kept", func(s tallyState) { s.Get() }), f.word("b", 0)).Written(), nil)
}

func TestClearedStateReadsAsMissingForTheRestOfTheBatch(t *testing.T) {
	f := newFixture(t)
	f.PutYSONState("kept", f.key("a"), tally{Count: 5})
	var empty []bool
	f.run(withTally("kept", func(s tallyState) {
		empty = append(empty, s.Empty())
		s.Clear()
	}), f.word("a", 0), f.word("a", 0))
	assert.Equal(t, empty, []bool{false, true})
	assert.Equal(t, f.count("kept", "a"), -1)
}

func TestValueAfterClearStartsAgainAndLeavesTheOldOneWhole(t *testing.T) {
	f := newFixture(t)
	f.PutYSONState("kept", f.key("a"), tally{Count: 5})
	f.run(withTally("kept", func(s tallyState) {
		old := s.Value()
		s.Clear()
		s.Value().Count++
		assert.Equal(t, old.Count, 5)
	}))
	assert.Equal(t, f.count("kept", "a"), 1)
}

func TestReadOnlyYSONViewSeesChangesButMakesNone(t *testing.T) {
	f := newFixture(t)
	r := f.run(withTally("kept", func(s tallyState) {
		s.ReadOnly().Value().Count = 99
		assert.Equal(t, []bool{s.ReadOnly().Empty(), second(s.ReadOnly().Get())}, []bool{true, false})
	}))
	assert.Equal(t, r.Written(), nil)
	f.run(withTally("kept", func(s tallyState) {
		view := s.ReadOnly()
		s.Value().Count = 3
		view.Value().Count = 99
		assert.Equal(t, view.Value().Count, 3)
	}))
	assert.Equal(t, f.count("kept", "a"), 3)
}

func TestStateOfAnotherTypeIsAnError(t *testing.T) {
	f := newFixture(t)
	f.PutYSONState("kept", f.key("a"), map[string]string{"count": "many"})
	assert.Fails(t, f.fail(increment), `state "kept"`, `field "count": a string does not fit a Go int64`)
	assert.Fails(t, f.fail(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		return errors.Join(increment(rt, in, out), second(flow.OpenYSONState[int](rt, "kept", in)))
	}, f.word("b", 0)), "opened in two ways")
}

func TestStateThatCannotBeStoredFailsTheBatch(t *testing.T) {
	type private struct{ count int }
	err := newFixture(t).fail(opening(flow.OpenYSONState[private], "kept", func(s *flow.YSONState[private]) { s.Value().count++ }))
	assert.Fails(t, err, `state "kept"`, "count is not exported")
}
