package main

import (
	"testing"
	"time"

	"forebay/flow"
	"forebay/flowtest"
	"forebay/internal/assert"
)

func hour(n int) time.Time { return time.Date(2013, 1, 1, n, 0, 0, 0, time.UTC) }

func leave(h *flowtest.Harness, at, delay int) flow.Input {
	return h.MessageAt(hour(at), "departures", flowtest.Row{"tailnum": "N1", "dep_delay": delay})
}

func chainOf(first, last int, flights uint64, minutes int64) []flowtest.Row {
	return []flowtest.Row{{"tailnum": "N1", "first": hour(first), "last": hour(last), "flights": flights, "minutes": minutes}}
}

func TestFlightThatNeverLeftIsDatedButUndistributed(t *testing.T) {
	h := flowtest.New(t, newFlown())
	r := h.Process(
		h.Message("flights", flowtest.Row{"tailnum": "N1", "dep_delay": 3, "time_hour": hour(1), "minute": 0}),
		h.Message("flights", flowtest.Row{"tailnum": "N1", "time_hour": hour(2), "minute": 30}),
		h.Message("flights", flowtest.Row{"dep_delay": 3, "time_hour": hour(3), "minute": 0}),
	)
	assert.Equal(t, r.Distribute(), []bool{true, false, false})
	assert.Equal(t, r.Messages()[1].EventTime, hour(2).Add(30*time.Minute))
}

func TestPunctualFlightEndsTheChainAndItsTimer(t *testing.T) {
	h := flowtest.New(t, newChains())
	assert.Equal(t, h.Process(leave(h, 3, 14), leave(h, 2, 20), leave(h, 1, 15)).Rows(), chainOf(1, 2, 2, 35))
	assert.Equal(t, h.Timers(h.Key(flowtest.Row{"tailnum": "N1"})), nil)
}

func TestQuietDayEndsTheChainBeforeAFlightAtThatMoment(t *testing.T) {
	h := flowtest.New(t, newChains())
	assert.Equal(t, h.Process(leave(h, 0, 15), leave(h, 23, 15), leave(h, 47, 15)).Rows(), chainOf(0, 23, 2, 30))
	assert.Equal(t, h.SetWatermark(hour(99)).Rows(), nil)
}
