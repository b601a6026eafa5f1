package flowtest

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"forebay/flow"
	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
)

// A pendingTimer's Time is the earliest event time that its call may have.
type pendingTimer struct {
	wire.Call
	byClock bool
}

// Timers returns a key's pending timers, the earliest first.
func (h *Harness) Timers(key flow.Payload) []flow.TimerRequest {
	var timers []flow.TimerRequest
	for _, timer := range h.timers {
		if slices.Equal(timer.Key, data(key)) {
			timers = append(timers, flow.TimerRequest{StreamID: timer.Stream, Name: timer.Name, TriggerTime: row.TimeAt(timer.Trigger)})
		}
	}
	return timers
}

// SetWatermark fires the event-time timers up to and including t, in order, and deletes the
// state that has expired by then. The watermark never goes back.
func (h *Harness) SetWatermark(t time.Time) *Response {
	h.tb.Helper()
	response := h.newResponse()
	h.must(h.advance(h.micros(t), response))
	return response
}

// SetClock fires the clock timers up to and including t, in order.
func (h *Harness) SetClock(t time.Time) *Response {
	h.tb.Helper()
	response := h.newResponse()
	h.clock = max(h.clock, h.micros(t))
	h.must(h.fire(true, h.clock, response))
	return response
}

func (h *Harness) advance(watermark int64, response *Response) error {
	watermark = max(watermark, h.watermark)
	if err := h.fire(false, watermark, response); err != nil {
		return err
	}
	h.watermark = watermark
	maps.DeleteFunc(h.items, func(_ address, item wire.Item) bool { return item.ExpiresAt <= watermark })
	return nil
}

// fire goes one timer at a time, since each may set or cancel the next.
func (h *Harness) fire(byClock bool, until int64, response *Response) error {
	for {
		next := slices.IndexFunc(h.timers, func(t pendingTimer) bool { return t.byClock == byClock && t.Trigger <= until })
		if next < 0 {
			return nil
		}
		call := h.timers[next].Call
		h.timers = slices.Delete(h.timers, next, next+1)
		if !byClock {
			h.watermark = max(h.watermark, call.Trigger)
		}
		call.ID, call.Time = h.meta("", time.Time{}).ID, max(call.Time, h.watermark)
		if err := h.run(&wire.Request{Timers: []wire.Call{call}}, response); err != nil {
			return err
		}
	}
}

func (h *Harness) applyTimers(request *wire.Request, result *wire.Result) {
	for _, change := range result.Timers {
		_, key, parentTime := request.Input(change.Parent)
		h.timers = slices.DeleteFunc(h.timers, func(t pendingTimer) bool {
			return slices.Equal(t.Key, key) && t.Stream == change.Stream && t.Name == change.Name && (t.Name != "" || t.Trigger == change.Trigger)
		})
		if change.Cancel {
			continue
		}
		timer := pendingTimer{Call: wire.Call{Stream: change.Stream, Name: change.Name, Key: key, Trigger: change.Trigger, Time: change.Trigger}}
		if slices.Contains(h.step.Timers, graph.Timers{ID: change.Stream, ByClock: true}) {
			timer.byClock, timer.Time = true, parentTime
		}
		h.timers = append(h.timers, timer)
	}
	slices.SortStableFunc(h.timers, func(a, b pendingTimer) int { return cmp.Compare(a.Trigger, b.Trigger) })
}
