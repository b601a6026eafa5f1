package flow_test

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"forebay/flow"
	"forebay/internal/assert"
)

type (
	number      = wrapperspb.Int64Value
	numberState = *flow.ProtoState[number, *number]
)

func withNumber(name string, use func(numberState)) call {
	return opening(flow.OpenProtoState[number], name, use)
}

func (f *fixture) number() int64 {
	stored := number{Value: -1}
	f.ProtoState("kept", f.key("a"), &stored)
	return stored.Value
}

func TestProtoOrStoresItsFallbackAndChangesInPlaceAreSaved(t *testing.T) {
	f := newFixture(t)
	f.run(withNumber("kept", func(s numberState) {
		assert.Equal(t, []bool{s.Empty(), second(s.Get())}, []bool{true, false})
		fallback := wrapperspb.Int64(10)
		assert.Equal(t, s.Or(fallback) == fallback, true)
	}))
	assert.Equal(t, f.number(), 10)
	f.run(withNumber("kept", func(s numberState) {
		s.Or(wrapperspb.Int64(99)).Value++
		value, _ := s.Get()
		value.Value++
	}), f.word("a", 0), f.word("a", 0))
	assert.Equal(t, f.number(), 14)
}

func TestProtoSetReplacesAndClearDeletes(t *testing.T) {
	f := newFixture(t)
	f.PutProtoState("kept", f.key("a"), wrapperspb.Int64(1))
	f.run(withNumber("kept", func(s numberState) {
		assert.Fails(t, s.Set(nil), "Use Clear")
		assert.NoError(t, s.Set(wrapperspb.Int64(7)))
	}))
	stored, _ := f.RawState("kept", f.key("a"))
	assert.Equal(t, stored, []byte{0x08, 7})
	f.run(withNumber("kept", func(s numberState) {
		s.Clear()
		assert.Equal(t, s.Empty(), true)
	}))
	assert.Equal(t, f.number(), -1)
}

func TestProtoChangesAreDiscardedOnFailure(t *testing.T) {
	f := newFixture(t)
	f.PutProtoState("kept", f.key("a"), wrapperspb.Int64(1))
	f.fail(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		assert.NoError(t, withNumber("kept", func(s numberState) { s.Or(nil).Value++ })(rt, in, out))
		return errors.New("broken")
	})
	assert.Equal(t, f.number(), 1)
}

func TestReadingProtoStateWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.PutProtoState("kept", f.key("a"), wrapperspb.Int64(1))
	assert.Equal(t, f.run(withNumber("kept", func(s numberState) { s.Get() })).Written(), nil)
	var seen []int64
	r := f.run(withNumber("kept", func(s numberState) {
		view := s.ReadOnly()
		view.Or(wrapperspb.Int64(5)).Value = 99
		seen = append(seen, view.Or(wrapperspb.Int64(5)).Value)
		assert.Equal(t, view.Empty(), !second(view.Get()))
	}), f.word("a", 0), f.word("b", 0))
	assert.Equal(t, seen, []int64{1, 5})
	assert.Equal(t, r.Written(), nil)
}

func TestBlankProtoIsMissingWhereverTheBatchEnds(t *testing.T) {
	countDown := withNumber("kept", func(s numberState) { s.Or(wrapperspb.Int64(2)).Value-- })
	together, apart := newFixture(t), newFixture(t)
	together.run(countDown, together.word("a", 0), together.word("a", 0), together.word("a", 0))
	for range 3 {
		apart.run(countDown)
	}
	assert.Equal(t, []int64{together.number(), apart.number()}, []int64{1, 1})
}

func TestDamagedProtoStateIsAnError(t *testing.T) {
	f := newFixture(t)
	f.PutRawState("kept", f.key("a"), []byte{0x08})
	assert.Fails(t, f.fail(withNumber("kept", nil)), `state "kept" does not hold a *wrapperspb.Int64Value`)
}
