// Package manual holds the steps that docs/go.md shows, and one more for the end-to-end tests.
package manual

import (
	"context"
	"time"

	"forebay/flow"
)

// An Event is the input that the Rust examples read too.
type Event struct {
	ID     int64     `yson:"id"`
	Time   time.Time `yson:"time"`
	User   string    `yson:"user"`
	Item   *string   `yson:"item"`
	Amount int64     `yson:"amount"`
}

// Streams of events.
var (
	Records = flow.NewYSONStream[Event]("records")
	Events  = flow.NewYSONStream[Event]("events")
	Fresh   = flow.NewYSONStream[Event]("fresh")
)

func paid(_ context.Context, _ flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var event Event
	if err := msg.ConvertTo(&event); err != nil {
		return err
	}
	msg.StreamID, msg.EventTime = Events.ID, event.Time
	if event.Amount == 0 {
		out.AddUndistributedMessage(msg.Message)
	} else {
		out.AddMessage(msg.Message)
	}
	return nil
}

var Paid = flow.NewRowSourceComputation("paid", flow.RowFunc(paid)).
	From(Records).Delay(5 * time.Second).To(Events)

func dedupe(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	seen, err := flow.OpenYSONState[bool](rt, "seen", msg)
	if err != nil || !seen.Empty() {
		return err
	}
	*seen.Value() = true
	msg.StreamID = Fresh.ID
	out.AddMessage(msg.Message)
	return seen.ExpireAt(msg.EventTime.Add(10 * time.Minute))
}

var Dedupe = flow.NewRowComputation("dedupe", flow.RowFunc(dedupe)).
	From(Events).KeyBy("user", "item").ExpiringState("seen").To(Fresh)

// Gone has the users who fell silent.
var Gone = flow.Stream{ID: "gone", Schema: flow.NewSchema(flow.Column{Name: "user", Type: flow.TypeText, Required: true})}

type silence struct{}

func (silence) OnMessage(_ context.Context, _ flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	out.AddTimer(flow.TimerRequest{Name: "quiet", TriggerTime: msg.EventTime.Add(30 * time.Minute)})
	return nil
}

func (silence) OnTimer(_ context.Context, _ flow.Runtime, timer flow.Timer, out flow.OutputCollector) error {
	out.AddMessage(flow.Message{Meta: flow.Meta{StreamID: Gone.ID}, Payload: timer.Key})
	return nil
}

var Silence = flow.NewRowComputation("silence", silence{}).
	From(Events).KeyBy("user").InTimeOrder().Timers("timeouts").To(Gone)

type bill struct {
	Cents int64 `yson:"cents"`
}

type plan struct {
	CentsPerCall int64 `yson:"cents_per_call"`
}

func charge(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, _ flow.OutputCollector) error {
	plans, err := flow.OpenJoinedExternalState(rt, "/plans", msg)
	if err != nil {
		return err
	}
	bills, err := flow.OpenExternalState(rt, "/bills", msg)
	if err != nil {
		return err
	}
	plan, bill := plan{CentsPerCall: 10}, bill{}
	if _, err := plans.ConvertTo(&plan); err != nil {
		return err
	}
	if _, err := bills.ConvertTo(&bill); err != nil {
		return err
	}
	bill.Cents += plan.CentsPerCall
	return bills.ConvertFrom(&bill)
}

var Charge = flow.NewRowComputation("charge", flow.RowFunc(charge)).From(Events).KeyBy("user").
	ExternalState("/bills", flow.Table{Database: "billing.db", Name: "bills", Schema: flow.SchemaOf[bill]()}).
	JoinedExternalState("/plans", flow.Table{Database: "billing.db", Name: "plans", Schema: flow.SchemaOf[plan]()}, 5*time.Minute)
