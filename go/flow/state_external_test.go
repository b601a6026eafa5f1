package flow_test

import (
	"reflect"
	"testing"

	"forebay/flow"
	"forebay/flowtest"
	"forebay/internal/assert"
)

func withOwned(use func(flow.ExternalStateAccessor)) call {
	return opening(flow.OpenExternalState, "/owned", use)
}

func countRow(rt flow.Runtime, in flow.Input, _ flow.OutputCollector) error {
	state, err := flow.OpenExternalState(rt, "/owned", in)
	if err != nil {
		return err
	}
	var counter struct {
		Count int64 `yson:"count"`
	}
	if _, err := state.ConvertTo(&counter); err != nil {
		return err
	}
	counter.Count++
	return state.ConvertFrom(&counter)
}

func TestExternalStateSavesAStructsFieldsAndKeepsOtherColumns(t *testing.T) {
	f := newFixture(t)
	f.PutExternalState("/owned", f.key("a"), flowtest.Row{"note": "mine"})
	f.run(countRow, f.word("a", 0), f.word("b", 0), f.word("a", 0))
	assert.Equal(t, f.ExternalState("/owned", f.key("a")), flowtest.Row{"count": int64(2), "note": "mine"})
	assert.Equal(t, f.ExternalState("/owned", f.key("b")), flowtest.Row{"count": int64(1)})
}

func TestConvertToTellsAMissingRowAndWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.PutExternalState("/owned", f.key("a"), flowtest.Row{"count": 0})
	seen := map[bool]int64{}
	r := f.run(withOwned(func(s flow.ExternalStateAccessor) {
		value := tally{Count: 7}
		found, err := s.ConvertTo(&value)
		assert.NoError(t, err)
		seen[found] = value.Count
	}), f.word("a", 0), f.word("b", 0))
	assert.Equal(t, seen, map[bool]int64{true: 0, false: 7})
	assert.Equal(t, r.Written(), nil)
}

func TestClearedRowReadsAsMissingAndIsDeleted(t *testing.T) {
	f := newFixture(t)
	f.run(countRow)
	f.run(withOwned(func(s flow.ExternalStateAccessor) {
		assert.NoError(t, s.Clear())
		assert.Equal(t, second(s.Get()), false)
	}), f.Timer(f.key("a"), flow.TimerRequest{StreamID: "events", TriggerTime: at(1)}))
	assert.Equal(t, f.ExternalState("/owned", f.key("a")), nil)
}

func TestRowsAreHandledColumnByColumn(t *testing.T) {
	f := newFixture(t)
	fallback, err := flow.NewPayloadBuilder(table.Schema).Set("count", 40).Finish()
	assert.NoError(t, err)
	f.run(withOwned(func(s flow.ExternalStateAccessor) {
		assert.Equal(t, s.Schema().Columns(), []flow.Column{{Name: "count", Type: flow.TypeInt64}, {Name: "note", Type: flow.TypeText}})
		assert.NoError(t, s.Set(s.Or(fallback)))
		row, _ := s.Get()
		count, err := row.Get("count")
		assert.NoError(t, err)
		row, err = s.Builder().Set("note", "seen").Set("count", count.(int64)+1).Finish()
		assert.NoError(t, err)
		assert.NoError(t, s.Set(row))
		assert.Fails(t, s.Set(f.key("a")), `state "/owned"`, "has the columns")
	}), f.word("a", 0), f.word("a", 0))
	assert.Equal(t, f.ExternalState("/owned", f.key("a")), flowtest.Row{"count": int64(42), "note": "seen"})
}

func TestRowOfNullsIsNoRow(t *testing.T) {
	f := newFixture(t)
	f.run(countRow)
	f.run(withOwned(func(s flow.ExternalStateAccessor) {
		nulls, _ := s.Builder().Set("count", nil).Finish()
		assert.NoError(t, s.Set(nulls))
		assert.Equal(t, second(s.Get()), false)
	}))
	assert.Equal(t, f.ExternalState("/owned", f.key("a")), nil)
}

func TestJoinedStateIsReadAndNeverTravelsBack(t *testing.T) {
	f := newFixture(t)
	f.PutExternalState("/joined", f.key("a"), flowtest.Row{"count": 3})
	fallback, _ := flow.NewPayloadBuilder(table.Schema).Set("count", 9).Finish()
	var seen []any
	r := f.run(opening(flow.OpenJoinedExternalState, "/joined", func(s flow.JoinedExternalStateAccessor) {
		var value tally
		found, err := s.ConvertTo(&value)
		assert.NoError(t, err)
		count, _ := s.Or(fallback).Get("count")
		seen = append(seen, found, second(s.Get()), value.Count, count, len(s.Schema().Columns()))
	}), f.word("a", 0), f.word("b", 0))
	assert.Equal(t, seen, []any{true, true, int64(3), int64(3), 2, false, false, int64(0), int64(9), 2})
	assert.Equal(t, r.Written(), nil)
}

func TestJoinedStateHasNoMethodThatWrites(t *testing.T) {
	var methods []string
	for accessor, i := reflect.TypeFor[*flow.JoinedExternalStateAccessor](), 0; i < accessor.NumMethod(); i++ {
		methods = append(methods, accessor.Method(i).Name)
	}
	assert.Equal(t, methods, []string{"ConvertTo", "Get", "Or", "Schema"})
}
