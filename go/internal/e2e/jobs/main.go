// Jobs has the pipelines of the end-to-end tests, chosen with --job.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"forebay/flow"
	"forebay/internal/manual"
)

var other = flag.String("other", "", "A second input or output")

func timedEvents() *flow.Computation {
	return flow.NewSource(manual.Events).TimeColumn("time").Delay(5 * time.Second)
}

var jobs = map[string]func(*flow.Pipeline){
	"dedupe": func(p *flow.Pipeline) {
		p.Add(manual.Paid, manual.Dedupe)
		p.Write("results", manual.Fresh)
	},
	"silence": func(p *flow.Pipeline) {
		p.Add(timedEvents(), manual.Silence)
		p.Write("results", manual.Gone)
	},
	"charge": func(p *flow.Pipeline) { p.Add(timedEvents(), manual.Charge) },
	"number": func(p *flow.Pipeline) {
		p.Add(flow.NewBatchSourceComputation("number", flow.BatchFunc(number)).From(manual.Records).State("count").To(notes))
		p.Write("results", notes)
	},
	"picky": func(p *flow.Pipeline) {
		p.Add(timedEvents(), flow.NewRowComputation("picky", flow.RowFunc(picky)).From(manual.Events).KeyBy("user").State("count").To(notes))
		p.Write("results", notes)
	},
	"pairs": func(p *flow.Pipeline) {
		table := flow.Table{Database: "billing.db", Name: "pairs", Schema: flow.SchemaOf[lastAmount]()}
		p.Add(timedEvents(), flow.NewBatchComputation("pairs", flow.BatchFunc(keepAmounts)).From(manual.Events).KeyBy("user", "item").ExternalState("/pairs", table))
	},
	"retry": func(p *flow.Pipeline) {
		p.Add(
			timedEvents(),
			flow.NewRowComputation("ask", ask{}).From(manual.Events, refusals).KeyBy("id").State("tries").ClockTimers("backoff").To(requests),
			flow.NewRowComputation("answer", flow.RowFunc(answer)).From(requests).KeyBy("id").To(refusals, notes),
		)
		p.Write("results", notes)
	},
	"sweep": func(p *flow.Pipeline) {
		bills := flow.Table{Database: "billing.db", Name: "bills", Schema: flow.NewSchema(flow.Column{Name: "cents", Type: flow.TypeInt64})}
		p.Add(timedEvents().IdleAfter(time.Hour), flow.NewBatchComputation("sweep", sweep{}).From(manual.Events).KeyBy("user").
			State("seen").ExternalState("/bills", bills).VisitEvery(10*time.Millisecond).OutputLag(time.Minute).To(manual.Gone))
		p.Write("results", manual.Gone)
	},
	"types": func(p *flow.Pipeline) {
		first, second, both := flow.NewYSONStream[types]("first"), flow.NewYSONStream[types]("second"), flow.NewYSONStream[types]("both")
		p.Add(flow.NewSource(first), flow.NewSource(second).Place(*other+"/second.jsonl"),
			flow.NewRowComputation("copy", flow.RowFunc(throughState)).From(first, second).KeyBy("int", "uint", "flag", "time", "text").State("last").To(both))
		p.Write("results", both)
		p.WriteTo("copies", both, *other+"/elsewhere")
	},
}

func main() {
	job := flag.String("job", "", "The pipeline to run")
	flow.Main("Jobs for tests", func(p *flow.Pipeline) error {
		if jobs[*job] == nil {
			return fmt.Errorf("there is no job %q", *job)
		}
		jobs[*job](p)
		return nil
	})
}

type note struct {
	flow.YSONMessage
	ID    int64 `yson:"id"`
	Count int64 `yson:"count"`
}

var notes, requests, refusals = flow.NewYSONStream[note]("notes"), flow.NewYSONStream[note]("requests"), flow.NewYSONStream[note]("refusals")

// countAndNote adds one to a state, and emits the count with the id in row.
func countAndNote(rt flow.Runtime, state string, in flow.Input, row flow.Payload, stream flow.Stream, out flow.OutputCollector) error {
	count, err := flow.OpenYSONState[int64](rt, state, in)
	id, idErr := row.Get("id")
	if err := cmp.Or(err, idErr); err != nil {
		return err
	}
	*count.Value()++
	output := flow.NewYSONMessage[note](stream.ID)
	output.ID, output.Count = id.(int64), *count.Value()
	encoded, err := flow.ConvertFrom(rt, output)
	if err == nil {
		out.AddMessage(encoded)
	}
	return err
}

// number counts the records of each partition.
func number(_ context.Context, rt flow.Runtime, msgs []flow.ExtendedMessage, out flow.OutputCollector) error {
	for _, msg := range msgs {
		if err := countAndNote(rt, "count", msg, msg.Payload, notes, out.WithParent(msg)); err != nil {
			return err
		}
	}
	return nil
}

type lastAmount struct {
	Amount int64 `yson:"amount"`
}

func keepAmounts(_ context.Context, rt flow.Runtime, msgs []flow.ExtendedMessage, _ flow.OutputCollector) error {
	for _, msg := range msgs {
		var last lastAmount
		row, err := flow.OpenExternalState(rt, "/pairs", msg)
		if err := cmp.Or(err, msg.ConvertTo(&last)); err != nil {
			return err
		}
		if last.Amount < 0 {
			return errors.New("a negative amount")
		}
		if err := row.ConvertFrom(&last); err != nil {
			return err
		}
	}
	return nil
}

// picky counts each user's events, and afterwards goes wrong in the way that the item names.
func picky(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var event manual.Event
	if err := cmp.Or(msg.ConvertTo(&event), countAndNote(rt, "count", msg, msg.Payload, notes, out)); err != nil || event.Item == nil {
		return err
	}
	switch *event.Item {
	case "error":
		return errors.New("a bad item")
	case "panic":
		panic("a worse item")
	case "mistake":
		_, err := flow.OpenRawState(rt, "typo", msg)
		return err
	case "print":
		fmt.Println("a handler printed this")
	case "exit":
		os.Exit(3)
	}
	return nil
}

// ask sends a request a moment after each event or refusal.
type ask struct{}

func (ask) OnMessage(_ context.Context, _ flow.Runtime, _ flow.ExtendedMessage, out flow.OutputCollector) error {
	out.AddTimer(flow.TimerRequest{Name: "next", TriggerTime: time.Now().Add(time.Millisecond)})
	return nil
}

func (ask) OnTimer(_ context.Context, rt flow.Runtime, timer flow.Timer, out flow.OutputCollector) error {
	return countAndNote(rt, "tries", timer, timer.Key, requests, out)
}

// answer accepts the third try.
func answer(_ context.Context, _ flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var request note
	err := msg.ConvertTo(&request)
	if msg.StreamID = refusals.ID; request.Count == 3 {
		msg.StreamID = notes.ID
	}
	out.AddMessage(msg.Message)
	return err
}

// sweep deletes the bill of each user that it has seen, at the next visit.
type sweep struct{}

func (sweep) OnMessages(_ context.Context, rt flow.Runtime, msgs []flow.ExtendedMessage, _ flow.OutputCollector) error {
	for _, msg := range msgs {
		seen, err := flow.OpenRawState(rt, "seen", msg)
		if err != nil {
			return err
		}
		if err := seen.Set([]byte{0xff}); err != nil {
			return err
		}
	}
	return nil
}

func (sweep) OnVisit(_ context.Context, rt flow.Runtime, visit flow.Visit, out flow.OutputCollector) error {
	seen, err := flow.OpenRawState(rt, "seen", visit)
	bill, billErr := flow.OpenExternalState(rt, "/bills", visit)
	if err := cmp.Or(err, billErr); err != nil {
		return err
	}
	earlier := flow.Meta{StreamID: manual.Gone.ID, EventTime: visit.EventTime.Add(-time.Minute)}
	out.AddMessage(flow.Message{Meta: earlier, Payload: visit.Key})
	return errors.Join(seen.Clear(), bill.Clear())
}

type types struct {
	flow.YSONMessage
	Int    int64             `yson:"int"`
	Uint   uint64            `yson:"uint"`
	Double float64           `yson:"double"`
	Flag   bool              `yson:"flag"`
	Text   *string           `yson:"text"`
	Time   time.Time         `yson:"time"`
	List   []int64           `yson:"list"`
	Map    map[string]string `yson:"map"`
	Any    any               `yson:"any"`
}

// throughState copies a message by way of its encoding as state.
func throughState(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	last, err := flow.OpenYSONState[types](rt, "last", msg)
	if err != nil {
		return err
	}
	if err := msg.ConvertTo(last.Value()); err != nil {
		return err
	}
	output := last.ReadOnly().Value()
	output.Meta.StreamID = "both"
	encoded, err := flow.ConvertFrom(rt, output)
	if err == nil {
		out.AddMessage(encoded)
	}
	return err
}
