package flow

import (
	"bytes"
	"time"
)

// A RawStateAccessor is one key's internal state as bytes.
type RawStateAccessor struct{ slot slot }

// OpenRawState opens the state of the input's key. It shows the same state as the typed forms do.
func OpenRawState(rt Runtime, name string, input Input) (RawStateAccessor, error) {
	slot, err := openSlot(rt, internalState, name, originOf(input))
	return RawStateAccessor{slot}, err
}

// Get returns a copy of the value, and whether there is one.
func (a RawStateAccessor) Get() ([]byte, bool) {
	if data := a.slot.bytes(); len(data) > 0 {
		return bytes.Clone(data), true
	}
	return nil, false
}

// Or returns a copy of the value, or else fallback, which it does not store.
func (a RawStateAccessor) Or(fallback []byte) []byte {
	if data, ok := a.Get(); ok {
		return data
	}
	return fallback
}

// Set stores a copy of data. No bytes are no value, so they clear the state.
func (a RawStateAccessor) Set(data []byte) error { return a.slot.setBytes(bytes.Clone(data)) }

// Clear deletes the state.
func (a RawStateAccessor) Clear() error { return a.slot.setBytes(nil) }

// ExpireAt is as [YSONState.ExpireAt].
func (a RawStateAccessor) ExpireAt(expiry time.Time) error { return a.slot.expireAt(expiry) }
