package flow_test

import (
	"math/rand"
	"testing"

	"forebay/flow"
	"forebay/internal/assert"
)

func countUntil(t *testing.T, expiry int64) call {
	return withTally("brief", func(s tallyState) {
		s.Value().Count++
		assert.NoError(t, s.ExpireAt(at(expiry)))
	})
}

func TestStateIsVisibleOnlyBeforeItsExpiry(t *testing.T) {
	f := newFixture(t)
	f.run(countUntil(t, 10))
	var empty []bool
	f.run(withTally("brief", func(s tallyState) { empty = append(empty, s.Empty(), !second(s.ReadOnly().Get())) }),
		f.word("a", 10), f.word("a", 9))
	assert.Equal(t, empty, []bool{true, true, false, false})
}

func TestChangedStateKeepsItsExpiryAndRefreshedStateOutlivesIt(t *testing.T) {
	f := newFixture(t)
	f.run(countUntil(t, 10), f.word("a", 0), f.word("b", 0))
	f.run(withTally("brief", func(s tallyState) { s.Value().Count++ }), f.word("a", 5))
	f.run(withTally("brief", func(s tallyState) { assert.NoError(t, s.ExpireAt(at(20))) }), f.word("b", 5))
	f.SetWatermark(at(10))
	assert.Equal(t, []int64{f.count("brief", "a"), f.count("brief", "b")}, []int64{-1, 1})
}

func TestStateMadeAfterAnExpiryStartsAfreshWithNone(t *testing.T) {
	f := newFixture(t)
	f.run(countUntil(t, 10))
	f.run(withTally("brief", func(s tallyState) { s.Value().Count += 5 }), f.word("a", 10))
	f.SetWatermark(at(1e9))
	assert.Equal(t, f.count("brief", "a"), 5)
}

func TestRawAndProtoStatesExpireToo(t *testing.T) {
	f := newFixture(t)
	f.run(withRaw("brief", func(s flow.RawStateAccessor) {
		assert.NoError(t, s.Set([]byte("x")))
		assert.NoError(t, s.ExpireAt(at(10)))
	}))
	f.run(withNumber("brief", func(s numberState) {
		s.Or(nil).Value++
		assert.NoError(t, s.ExpireAt(at(20)))
	}), f.word("a", 10))
	f.run(withRaw("brief", func(s flow.RawStateAccessor) { assert.Equal(t, s.Or(nil), []byte{0x08, 1}) }), f.word("a", 19))
	f.run(withNumber("brief", func(s numberState) { assert.Equal(t, s.Empty(), true) }), f.word("a", 20))
}

func TestExpiryNeedsADeclarationAndAValue(t *testing.T) {
	f := newFixture(t)
	f.run(withTally("brief", func(s tallyState) { assert.Fails(t, s.ExpireAt(at(1)), "no value to expire") }))
	f.run(withTally("kept", func(s tallyState) { assert.Fails(t, s.ExpireAt(at(1)), "Declare it with ExpiringState") }))
}

func TestExpiringStateFollowsAModelWhereverBatchesEnd(t *testing.T) {
	type entry struct{ count, expiry int64 }
	random, model, f := rand.New(rand.NewSource(1)), map[string]entry{}, newFixture(t)
	step := func(rt flow.Runtime, in flow.Input, _ flow.OutputCollector) error {
		var input word
		assert.NoError(t, in.(flow.ExtendedMessage).ConvertTo(&input))
		state, err := flow.OpenYSONState[tally](rt, "brief", in)
		assert.NoError(t, err)
		want, ok := model[input.Word]
		if !ok || want.expiry <= input.N {
			want = entry{0, 1e9}
		}
		assert.Equal(t, state.ReadOnly().Value().Count, want.count)
		switch random.Intn(6) {
		case 0:
			state.Clear()
			delete(model, input.Word)
		case 1, 2:
			want.expiry = input.N + random.Int63n(8)
			state.Value().Count++
			model[input.Word] = entry{want.count + 1, want.expiry}
			return state.ExpireAt(at(want.expiry))
		case 3:
			state.Value().Count++
			model[input.Word] = entry{want.count + 1, want.expiry}
		}
		return nil
	}
	for range 500 {
		batch := make([]flow.Input, 1+random.Intn(12))
		for i := range batch {
			batch[i] = f.word(string(rune('a'+random.Intn(3))), random.Int63n(20))
		}
		f.run(step, batch...)
	}
}
