// Spending is the job of docs/tutorial.md.
package main

import (
	"context"
	"time"

	"forebay/flow"
)

type payment struct {
	Time     time.Time `yson:"time"`
	Customer string    `yson:"customer"`
	Cents    int64     `yson:"cents"`
}

type spree struct {
	flow.YSONMessage
	Customer string `yson:"customer"`
	Spent    int64  `yson:"spent"`
}

var payments = flow.NewYSONStream[payment]("payments")
var results = flow.NewYSONStream[spree]("results")

type handler struct{}

func (handler) OnMessage(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var paid payment
	if err := msg.ConvertTo(&paid); err != nil {
		return err
	}
	spent, err := flow.OpenYSONState[int64](rt, "spent", msg)
	if err != nil {
		return err
	}
	*spent.Value() += paid.Cents
	out.AddTimer(flow.TimerRequest{Name: "quiet", TriggerTime: paid.Time.Add(30 * time.Minute)})
	return nil
}

func (handler) OnTimer(_ context.Context, rt flow.Runtime, timer flow.Timer, out flow.OutputCollector) error {
	spent, err := flow.OpenYSONState[int64](rt, "spent", timer)
	if err != nil {
		return err
	}
	customer, err := timer.Key.Get("customer")
	if err != nil {
		return err
	}
	result := flow.NewYSONMessage[spree](results.ID)
	result.Customer, result.Spent = customer.(string), *spent.Value()
	spent.Clear()
	msg, err := flow.ConvertFrom(rt, result)
	if err != nil {
		return err
	}
	out.AddMessage(msg)
	return nil
}

var sprees = flow.NewRowComputation("sprees", handler{}).
	From(payments).KeyBy("customer").InTimeOrder().State("spent").Timers("timers").To(results)

func main() {
	flow.Main("Reports spending sprees", func(p *flow.Pipeline) error {
		p.Add(flow.NewSource(payments).TimeColumn("time").Delay(5*time.Minute), sprees)
		p.Write("results", results)
		return nil
	})
}
