package flowtest

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"forebay/flow"
	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
	"forebay/internal/yson"
)

// An address names one state of one key.
type address struct {
	name, key string
	partition int
}

func (h *Harness) address(name string, key []byte) address {
	return address{name, string(key), h.partition}
}

func (h *Harness) put(name string, item wire.Item) {
	if h.items[h.address(name, item.Key)] = item; len(item.Data) == 0 {
		delete(h.items, h.address(name, item.Key))
	}
}

func (h *Harness) attachState(request *wire.Request) {
	gather := func(name string) wire.State {
		state := wire.State{Name: name}
		for i := range request.Inputs() {
			_, key, _ := request.Input(i)
			item, ok := h.items[h.address(name, key)]
			if !ok {
				item = wire.Item{Key: key, ExpiresAt: wire.Never}
			}
			state.Items = append(state.Items, item)
		}
		return state
	}
	for _, state := range h.step.States {
		request.Internal = append(request.Internal, gather(state.Name))
	}
	for _, table := range h.step.Tables {
		if table.Joined() {
			request.Joined = append(request.Joined, gather(table.Name))
		} else {
			request.External = append(request.External, gather(table.Name))
		}
	}
}

func (h *Harness) applyState(result *wire.Result, response *Response) {
	for _, state := range slices.Concat(result.Internal, result.External) {
		for _, item := range state.Items {
			h.put(state.Name, item)
			response.written = append(response.written, state.Name)
		}
	}
}

func (h *Harness) requireState(name string) {
	h.tb.Helper()
	if !slices.ContainsFunc(h.step.States, func(s graph.State) bool { return s.Name == name }) {
		h.must(fmt.Errorf("%q declares no internal state %q", h.step.ID, name))
	}
}

// RawState returns a key's internal state, and whether it has one.
func (h *Harness) RawState(name string, key flow.Payload) ([]byte, bool) {
	h.tb.Helper()
	h.requireState(name)
	item, ok := h.items[h.address(name, data(key))]
	return slices.Clone(item.Data), ok
}

// YSONState sets what value points to from a key's internal state, and reports whether it has one.
func (h *Harness) YSONState(name string, key flow.Payload, value any) bool {
	h.tb.Helper()
	stored, ok := h.RawState(name, key)
	if ok {
		h.must(yson.Unmarshal(stored, value))
	}
	return ok
}

// ProtoState sets message from a key's internal state, and reports whether it has one.
func (h *Harness) ProtoState(name string, key flow.Payload, message proto.Message) bool {
	h.tb.Helper()
	stored, ok := h.RawState(name, key)
	if ok {
		h.must(proto.Unmarshal(stored, message))
	}
	return ok
}

// PutRawState replaces a key's internal state, with no expiry. No bytes delete it.
func (h *Harness) PutRawState(name string, key flow.Payload, state []byte) {
	h.tb.Helper()
	h.requireState(name)
	h.put(name, wire.Item{Key: data(key), Data: slices.Clone(state), ExpiresAt: wire.Never})
}

// PutYSONState is PutRawState for a Go value.
func (h *Harness) PutYSONState(name string, key flow.Payload, value any) {
	h.tb.Helper()
	state, err := yson.Append(nil, value)
	h.must(err)
	h.PutRawState(name, key, state)
}

// PutProtoState is PutRawState for a Protobuf message.
func (h *Harness) PutProtoState(name string, key flow.Payload, message proto.Message) {
	h.tb.Helper()
	state, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	h.must(err)
	h.PutRawState(name, key, state)
}

func (h *Harness) tableSchema(name string) row.Schema {
	h.tb.Helper()
	i := slices.IndexFunc(h.step.Tables, func(t graph.Table) bool { return t.Name == name })
	if i < 0 {
		h.must(fmt.Errorf("%q declares no external state %q", h.step.ID, name))
	}
	return h.step.Tables[i].Schema
}

// ExternalState returns a key's row in an owned or joined table, or nil.
func (h *Harness) ExternalState(name string, key flow.Payload) Row {
	h.tb.Helper()
	schema := h.tableSchema(name)
	if item, ok := h.items[h.address(name, data(key))]; ok {
		return h.values(row.New(schema, item.Data))
	}
	return nil
}

// PutExternalState replaces a key's row in an owned or joined table. Nil deletes it.
func (h *Harness) PutExternalState(name string, key flow.Payload, values Row) {
	h.tb.Helper()
	item := wire.Item{Key: data(key), ExpiresAt: wire.Never}
	if payload := h.payload(fmt.Sprintf("state %q", name), h.tableSchema(name), values); len(h.values(payload)) > 0 {
		item.Data = payload.Data()
	}
	h.put(name, item)
}
