package main

import (
	"testing"

	"forebay/flowtest"
)

func TestBalanceIsKeptPerAccount(t *testing.T) {
	h := flowtest.New(t, adder)
	h.PutYSONState("sum", h.Key(flowtest.Row{"account": "ada"}), 100)
	rows := h.Process(
		h.Message("moves", flowtest.Row{"account": "ada", "amount": 5}),
		h.Message("moves", flowtest.Row{"account": "bo", "amount": 2}),
	).Rows()
	if rows[0]["balance"] != int64(105) || rows[1]["balance"] != int64(2) {
		t.Errorf("got %v", rows)
	}
}
