// Delay_chains finds the planes that carried a delay from one flight to the next.
//
// With no --input, it reads the bundled week of flights from New York, if run from the go folder.
package main

import (
	"context"
	"errors"
	"math"
	"time"

	"forebay/flow"
)

// A departure this many minutes late, or more, is a delay.
const delayed = 15

type flight struct {
	Tailnum  *string   `yson:"tailnum"`
	DepDelay *int64    `yson:"dep_delay"`
	TimeHour time.Time `yson:"time_hour"`
	Minute   uint32    `yson:"minute"`
}

type departure struct {
	flow.YSONMessage
	Tailnum string `yson:"tailnum"`
	Delay   int64  `yson:"dep_delay"`
}

type chain struct {
	Tailnum string    `yson:"tailnum"`
	First   time.Time `yson:"first"`
	Last    time.Time `yson:"last"`
	Flights uint64    `yson:"flights"`
	Minutes int64     `yson:"minutes"`
}

type endedChain struct {
	flow.YSONMessage
	chain
}

var (
	flights    = flow.NewYSONStream[flight]("flights")
	departures = flow.NewYSONStream[departure]("departures")
	ended      = flow.NewYSONStream[endedChain]("ended")
)

// depart dates each flight. One that never left still moves the watermark.
func depart(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var input flight
	if err := msg.ConvertTo(&input); err != nil {
		return err
	}
	output := flow.NewYSONMessage[departure](departures.ID)
	// In seconds, since a Duration cannot hold every count of minutes.
	output.Meta.EventTime = time.Unix(input.TimeHour.Unix()+60*int64(input.Minute), int64(input.TimeHour.Nanosecond()))
	add := out.AddUndistributedMessage
	if input.Tailnum != nil && input.DepDelay != nil {
		output.Tailnum, output.Delay, add = *input.Tailnum, *input.DepDelay, out.AddMessage
	}
	encoded, err := flow.ConvertFrom(rt, output)
	if err != nil {
		return err
	}
	add(encoded)
	return nil
}

type chains struct{}

func (chains) OnMessage(_ context.Context, rt flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var input departure
	if err := msg.ConvertTo(&input); err != nil {
		return err
	}
	if input.Delay < delayed {
		out.CancelTimer(flow.TimerRequest{Name: "quiet"})
		return end(rt, msg, out)
	}
	state, err := flow.OpenYSONState[chain](rt, "chain", msg)
	if err != nil {
		return err
	}
	if state.Empty() {
		*state.Value() = chain{Tailnum: input.Tailnum, First: msg.EventTime}
	}
	chain := state.Value()
	if chain.Minutes > math.MaxInt64-input.Delay {
		return errors.New("the minutes overflow")
	}
	chain.Last = msg.EventTime
	chain.Flights++
	chain.Minutes += input.Delay
	out.AddTimer(flow.TimerRequest{Name: "quiet", TriggerTime: msg.EventTime.Add(24 * time.Hour)})
	return nil
}

func (chains) OnTimer(_ context.Context, rt flow.Runtime, timer flow.Timer, out flow.OutputCollector) error {
	return end(rt, timer, out)
}

func end(rt flow.Runtime, input flow.Input, out flow.OutputCollector) error {
	state, err := flow.OpenYSONState[chain](rt, "chain", input)
	if err != nil {
		return err
	}
	chain, ok := state.Get()
	state.Clear()
	if !ok || chain.Flights < 2 {
		return nil
	}
	output := flow.NewYSONMessage[endedChain](ended.ID)
	output.chain = *chain
	encoded, err := flow.ConvertFrom(rt, output)
	if err != nil {
		return err
	}
	out.AddMessage(encoded)
	return nil
}

func newFlown() *flow.Computation {
	return flow.NewRowSourceComputation("flown", flow.RowFunc(depart)).From(flights).Delay(24 * time.Hour).To(departures)
}

func newChains() *flow.Computation {
	return flow.NewRowComputation("chains", chains{}).
		From(departures).KeyBy("tailnum").InTimeOrder().State("chain").Timers("timeouts").To(ended)
}

func main() {
	flow.Main("Finds planes that carried a delay from one flight to the next", func(p *flow.Pipeline) error {
		p.DefaultInput("../examples/data/flights-week.csv")
		p.Add(newFlown(), newChains())
		p.Write("results", ended)
		return nil
	})
}
