package flow_test

import (
	"testing"

	"forebay/flow"
	"forebay/internal/assert"
)

func withRaw(name string, use func(flow.RawStateAccessor)) call {
	return opening(flow.OpenRawState, name, use)
}

func TestRawStateIsSetReadAndCleared(t *testing.T) {
	f := newFixture(t)
	f.run(withRaw("kept", func(s flow.RawStateAccessor) {
		assert.Equal(t, s.Or([]byte("fallback")), []byte("fallback"))
		assert.Equal(t, second(s.Get()), false)
		assert.NoError(t, s.Set([]byte{0, 0xff}))
	}))
	read := f.run(withRaw("kept", func(s flow.RawStateAccessor) { assert.Equal(t, s.Or(nil), []byte{0, 0xff}) }))
	assert.Equal(t, read.Written(), nil)
	f.run(withRaw("kept", func(s flow.RawStateAccessor) {
		assert.NoError(t, s.Clear())
		assert.Equal(t, second(s.Get()), false)
	}))
	assert.Equal(t, second(f.RawState("kept", f.key("a"))), false)
}

func TestRawStateSharesNoBytesWithTheHandler(t *testing.T) {
	f := newFixture(t)
	f.run(withRaw("kept", func(s flow.RawStateAccessor) {
		data := []byte("abc")
		assert.NoError(t, s.Set(data))
		data[0], s.Or(nil)[1] = 'x', 'y'
	}))
	stored, _ := f.RawState("kept", f.key("a"))
	assert.Equal(t, string(stored), "abc")
}

func TestNoBytesClearRawState(t *testing.T) {
	f := newFixture(t)
	f.PutRawState("kept", f.key("a"), []byte("abc"))
	f.run(withRaw("kept", func(s flow.RawStateAccessor) { assert.NoError(t, s.Set([]byte{})) }))
	assert.Equal(t, second(f.RawState("kept", f.key("a"))), false)
}

func TestTypedStateIsAWrapperOverRawState(t *testing.T) {
	f := newFixture(t)
	f.run(func(rt flow.Runtime, in flow.Input, _ flow.OutputCollector) error {
		raw, _ := flow.OpenRawState(rt, "kept", in)
		typed, _ := flow.OpenYSONState[int](rt, "kept", in)
		*typed.Value() = 1
		assert.Equal(t, raw.Or(nil), []byte{2, 2})
		assert.NoError(t, raw.Set([]byte("40")))
		*typed.Value() += 2
		return nil
	})
	var stored int
	f.YSONState("kept", f.key("a"), &stored)
	assert.Equal(t, stored, 42)
}
