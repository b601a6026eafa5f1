package flow_test

import (
	"errors"
	"testing"

	"forebay/flow"
	"forebay/flowtest"
	"forebay/internal/assert"
)

func TestMessagesTimersAndVisitsShareTheirKeysState(t *testing.T) {
	f := newFixture(t)
	a := f.key("a")
	var keys []flow.Payload
	f.run(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		switch in := in.(type) {
		case flow.ExtendedMessage:
			keys = append(keys, in.Key)
		case flow.Timer:
			keys = append(keys, in.Key)
		case flow.Visit:
			keys = append(keys, in.Key)
		}
		assert.Equal(t, rt.KeySchema().Columns(), []flow.Column{{Name: "word", Type: flow.TypeText, Required: true}})
		return errors.Join(increment(rt, in, out), countRow(rt, in, out), withRaw("brief", nil)(rt, in, out),
			withNumber("brief", nil)(rt, in, out), second(flow.OpenJoinedExternalState(rt, "/joined", in)))
	}, f.word("a", 0), f.Timer(a, flow.TimerRequest{StreamID: "events", TriggerTime: at(1)}), f.Visit(a))
	assert.Equal(t, f.count("kept", "a"), 3)
	assert.Equal(t, f.ExternalState("/owned", a), flowtest.Row{"count": int64(3)})
	for _, key := range keys {
		var typed struct {
			Word string `yson:"word"`
		}
		assert.NoError(t, key.ConvertTo(&typed))
		assert.Equal(t, typed.Word, "a")
	}
}

func TestUnknownStateListsTheDeclaredOnesOfItsKind(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		open     call
		declared string
	}{
		{withTally("typo", nil), `["kept" "brief"]`},
		{withRaw("typo", nil), `["kept" "brief"]`},
		{withNumber("typo", nil), `["kept" "brief"]`},
		{opening(flow.OpenExternalState, "/typo", nil), `["/owned"]`},
		{opening(flow.OpenExternalState, "/joined", nil), `["/owned"]`},
		{opening(flow.OpenJoinedExternalState, "/owned", nil), `["/joined"]`},
	} {
		err := f.fail(c.open)
		assert.Is(t, err, flow.ErrUnknownState)
		assert.Fails(t, err, c.declared)
	}
}

func TestOnlyExternalStateNamesStartWithASlash(t *testing.T) {
	f := newFixture(t)
	for _, open := range []call{
		opening(flow.OpenExternalState, "owned", nil), opening(flow.OpenJoinedExternalState, "joined", nil),
		opening(flow.OpenExternalState, "kept", nil), withRaw("/owned", nil), withTally("", nil),
	} {
		assert.Is(t, f.fail(open), flow.ErrInvalidStateName)
	}
}

func TestHandlerCannotReachAForeignKey(t *testing.T) {
	f := newFixture(t)
	f.run(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		forged := in.(flow.ExtendedMessage)
		forged.Key = f.key("b")
		return increment(rt, &forged, out)
	})
	assert.Equal(t, []int64{f.count("kept", "a"), f.count("kept", "b")}, []int64{1, -1})

	var first flow.Input
	reuseFirst := func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		if first == nil {
			first = in
		}
		return second(flow.OpenJoinedExternalState(rt, "/joined", first))
	}
	assert.Is(t, f.fail(reuseFirst, f.word("a", 0), f.word("b", 0)), flow.ErrStateNotRead)
	assert.Is(t, f.fail(reuseFirst), flow.ErrStateNotRead)
	first = flow.Timer{Key: f.key("a")}
	assert.Is(t, f.fail(reuseFirst), flow.ErrStateNotRead)
}

func TestAccessorsEndWithTheirBatch(t *testing.T) {
	f := newFixture(t)
	var (
		raw       flow.RawStateAccessor
		typed     tallyState
		collector flow.OutputCollector
		message   flow.Message
	)
	f.run(func(rt flow.Runtime, in flow.Input, out flow.OutputCollector) error {
		raw, _ = flow.OpenRawState(rt, "kept", in)
		typed, _ = flow.OpenYSONState[tally](rt, "kept", in)
		collector, message = out, result(t, rt, 1)
		return nil
	})
	assert.Fails(t, raw.Set([]byte("late")), "after its batch had ended")
	for _, use := range []func(){func() { typed.Value() }, typed.Clear, func() { collector.AddMessage(message) }} {
		err := f.fail(func(flow.Runtime, flow.Input, flow.OutputCollector) error { use(); return nil })
		assert.Fails(t, err, "after its batch had ended")
	}
}

func TestSourceStateIsKeyedByPartition(t *testing.T) {
	f := newSourceFixture(t)
	f.run(increment, f.word("a", 0), f.word("b", 0))
	f.SetPartition(1)
	f.run(increment)
	for partition, want := range []int64{2, 1, 0} {
		var stored tally
		f.SetPartition(partition)
		f.YSONState("kept", f.Key(nil), &stored)
		assert.Equal(t, stored.Count, want)
	}
}
