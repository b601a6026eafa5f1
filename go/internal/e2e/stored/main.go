// Stored keeps every kind of state. A fixture holds what it stored, so never change it.
package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"forebay/flow"
)

type payment struct {
	Time   time.Time `yson:"time"`
	User   string    `yson:"user"`
	Amount int64     `yson:"amount"`
}

type account struct {
	First   time.Time        `yson:"first"`
	Amounts []int64          `yson:"amounts"`
	Counts  map[string]uint8 `yson:"counts"`
	Half    *float64         `yson:"half"`
}

type report struct {
	flow.YSONMessage
	Line string `yson:"line"`
}

var payments, reports = flow.NewYSONStream[payment]("payments"), flow.NewYSONStream[report]("reports")

type states struct {
	account *flow.YSONState[account]
	recent  *flow.YSONState[int64]
	sum     *flow.ProtoState[wrapperspb.Int64Value, *wrapperspb.Int64Value]
	trail   flow.RawStateAccessor
}

func open(rt flow.Runtime, in flow.Input) (s states, _ error) {
	var errs [4]error
	s.account, errs[0] = flow.OpenYSONState[account](rt, "account", in)
	s.recent, errs[1] = flow.OpenYSONState[int64](rt, "recent", in)
	s.sum, errs[2] = flow.OpenProtoState[wrapperspb.Int64Value](rt, "sum", in)
	s.trail, errs[3] = flow.OpenRawState(rt, "trail", in)
	return s, cmp.Or(errs[:]...)
}

type keep struct{}

func (keep) OnMessage(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var input payment
	s, err := open(rt, msg)
	if err := cmp.Or(err, msg.ConvertTo(&input)); err != nil {
		return err
	}
	if s.account.Empty() {
		half := float64(input.Amount) / 2
		*s.account.Value() = account{First: input.Time, Counts: map[string]uint8{}, Half: &half}
		out.AddTimer(flow.TimerRequest{Name: "report", TriggerTime: input.Time.Add(time.Minute)})
	}
	kept := s.account.Value()
	kept.Amounts = append(kept.Amounts, input.Amount)
	kept.Counts[input.User]++
	s.sum.Or(wrapperspb.Int64(0)).Value += input.Amount
	*s.recent.Value() = input.Amount
	expiry := input.Time.Add(time.Duration(input.Amount) * time.Second)
	return cmp.Or(s.trail.Set(append(s.trail.Or(nil), 0xff)), s.recent.ExpireAt(expiry))
}

func (keep) OnTimer(_ context.Context, rt flow.Runtime, timer flow.Timer, out flow.OutputCollector) error {
	s, err := open(rt, timer)
	if err != nil {
		return err
	}
	kept, output := s.account.Value(), flow.NewYSONMessage[report](reports.ID)
	sum, _ := s.sum.Get()
	output.Line = fmt.Sprintf("%v from %d: %v, half %v, sum %d, trail %x, expired %v",
		kept.Counts, kept.First.Unix(), kept.Amounts, *kept.Half, sum.GetValue(), s.trail.Or(nil), s.recent.Empty())
	encoded, err := flow.ConvertFrom(rt, output)
	if err == nil {
		out.AddMessage(encoded)
	}
	return err
}

func main() {
	flow.Main("Keeps every kind of state", func(p *flow.Pipeline) error {
		p.Add(
			flow.NewSource(payments).TimeColumn("time").Delay(5*time.Second),
			flow.NewRowComputation("keep", keep{}).From(payments).KeyBy("user").InTimeOrder().
				State("account").State("sum").State("trail").ExpiringState("recent").Timers("timeouts").To(reports),
		)
		p.Write("results", reports)
		return nil
	})
}
