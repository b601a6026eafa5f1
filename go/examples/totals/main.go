// Totals keeps a count and a sum of amount for each user.
package main

import (
	"context"
	"errors"
	"flag"
	"time"

	"forebay/flow"
)

type event struct {
	ID     int64     `yson:"id"`
	Time   time.Time `yson:"time"`
	User   string    `yson:"user"`
	Item   *string   `yson:"item"`
	Amount int64     `yson:"amount"`
}

type total struct {
	Count uint64 `yson:"count"`
	Sum   int64  `yson:"sum"`
}

type key struct {
	User string `yson:"user"`
}

type report struct {
	flow.YSONMessage
	key
	total
}

var (
	events  = flow.NewYSONStream[event]("events")
	reports = flow.NewYSONStream[report]("reports")
)

type totals struct{ everyEvent bool }

func (t totals) OnMessage(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var input struct {
		Amount int64 `yson:"amount"`
	}
	if err := msg.ConvertTo(&input); err != nil {
		return err
	}
	state, err := flow.OpenYSONState[total](rt, "total", msg)
	if err != nil {
		return err
	}
	total := state.Value()
	sum := total.Sum + input.Amount
	if (sum < total.Sum) != (input.Amount < 0) {
		return errors.New("the sum overflows")
	}
	total.Count, total.Sum = total.Count+1, sum
	if t.everyEvent {
		return emit(rt, msg.Key, total, out)
	}
	return nil
}

func (totals) OnVisit(_ context.Context, rt flow.Runtime, visit flow.Visit, out flow.OutputCollector) error {
	state, err := flow.OpenYSONState[total](rt, "total", visit)
	if err != nil {
		return err
	}
	if total, ok := state.Get(); ok {
		return emit(rt, visit.Key, total, out)
	}
	return nil
}

func emit(rt flow.Runtime, user flow.Payload, total *total, out flow.OutputCollector) error {
	report := flow.NewYSONMessage[report](reports.ID)
	report.total = *total
	if err := user.ConvertTo(&report.key); err != nil {
		return err
	}
	msg, err := flow.ConvertFrom(rt, report)
	if err != nil {
		return err
	}
	out.AddMessage(msg)
	return nil
}

func newTotals(everyEvent bool) *flow.Computation {
	c := flow.NewRowComputation("totals", totals{everyEvent}).From(events).KeyBy("user").State("total").To(reports)
	if !everyEvent {
		c.VisitAtEnd()
	}
	return c
}

func main() {
	everyEvent := flag.Bool("every-event", false, "Report after each event, and not at the end of input")
	flow.Main("Counts each user's events and sums their amounts", func(p *flow.Pipeline) error {
		p.Add(flow.NewSource(events).TimeColumn("time").Delay(5*time.Second), newTotals(*everyEvent))
		p.Write("results", reports)
		return nil
	})
}
