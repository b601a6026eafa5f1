package main

import (
	"testing"
	"time"

	"forebay/flowtest"
)

func TestASpreeEndsAfterHalfAnHour(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	h := flowtest.New(t, sprees)
	h.PutYSONState("spent", h.Key(flowtest.Row{"customer": "ada"}), 100)
	h.Process(h.MessageAt(noon, "payments", flowtest.Row{"time": noon, "customer": "ada", "cents": 5}))
	rows := h.SetWatermark(noon.Add(30 * time.Minute)).Rows()
	if len(rows) != 1 || rows[0]["spent"] != int64(105) {
		t.Errorf("got %v", rows)
	}
}
