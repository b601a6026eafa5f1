package main

import (
	"math"
	"testing"
	"time"

	"forebay/flow"
	"forebay/flowtest"
	"forebay/internal/assert"
)

func spend(h *flowtest.Harness, user string, amount int64) flow.Input {
	return h.Message("events", flowtest.Row{"id": 1, "time": time.Unix(0, 0), "user": user, "amount": amount})
}

func reportOf(user string, count uint64, sum int64) flowtest.Row {
	return flowtest.Row{"user": user, "count": count, "sum": sum}
}

func TestVisitReportsTheTotal(t *testing.T) {
	h := flowtest.New(t, newTotals(false))
	assert.Equal(t, h.Process(spend(h, "ada", 5), spend(h, "bo", 1), spend(h, "ada", -7)).Rows(), nil)
	assert.Equal(t, h.Process(h.Visit(h.Key(flowtest.Row{"user": "ada"}))).Rows(), []flowtest.Row{reportOf("ada", 2, -2)})
}

func TestEveryEventReportsTheRunningTotal(t *testing.T) {
	h := flowtest.New(t, newTotals(true))
	rows := h.Process(spend(h, "ada", 5), spend(h, "bo", 0), spend(h, "ada", 2)).Rows()
	assert.Equal(t, rows, []flowtest.Row{reportOf("ada", 1, 5), reportOf("bo", 1, 0), reportOf("ada", 2, 7)})
}

func TestSumNeverWrapsAround(t *testing.T) {
	h := flowtest.New(t, newTotals(false))
	assert.Fails(t, h.ProcessError(spend(h, "ada", math.MaxInt64), spend(h, "ada", 1)), "overflows")
	assert.Fails(t, h.ProcessError(spend(h, "ada", math.MinInt64), spend(h, "ada", -1)), "overflows")
}
