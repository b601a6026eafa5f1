package flow

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
)

// An OutputCollector takes the messages and timers that one input, their parent, leads to. They
// take effect in the order of their parents, and then of the calls. A mistake fails the batch once
// the handler returns.
//
// The collector that a batch function is given has no parent, and serves only for WithParent.
type OutputCollector struct {
	batch  *batch
	parent int
	// shared is set for a whole batch, whose keys and times differ.
	shared bool
}

// WithParent returns the collector for one input of a batch function.
func (out OutputCollector) WithParent(input Input) OutputCollector {
	parent := originOf(input)
	if !out.batch.handling(parent) {
		out.batch.fail(fatalf("WithParent got an input that this call was not given"))
		return out
	}
	return OutputCollector{batch: out.batch, parent: parent.index}
}

// AddMessage publishes a message on the output stream that its StreamID names.
func (out OutputCollector) AddMessage(msg Message) { out.batch.fail(out.add(&msg, false)) }

// AddUndistributedMessage is how a source filters: the message moves the watermark, but goes no
// further. In a transform it fails the batch with [ErrDistributeOnTransform].
func (out OutputCollector) AddUndistributedMessage(msg Message) {
	if out.batch.step.Kind == graph.Transform {
		out.batch.fail(fatalf("%w. A transform filters by adding nothing", ErrDistributeOnTransform))
		return
	}
	out.batch.fail(out.add(&msg, true))
}

func (out OutputCollector) add(msg *Message, undistributed bool) error {
	if out.shared {
		return fatalf("a message takes its time and place from one input. In a batch function, use WithParent")
	}
	b, payload := out.batch, row.Row(msg.Payload)
	stream, err := b.output(msg.StreamID)
	if err != nil {
		return err
	}
	if !stream.Schema.Equal(payload.Schema()) || len(payload.Data()) == 0 {
		return fatalf("stream %q has the columns %v, but the message has %v", stream.ID, stream.Schema.Columns(), payload.Schema().Columns())
	}
	micros := b.timeOf(out.parent)
	if !msg.EventTime.IsZero() {
		if micros, err = row.Micros(msg.EventTime); err != nil {
			return fmt.Errorf("stream %q: %w", stream.ID, err)
		}
	} else if micros == 0 && b.step.Delay != nil {
		return errors.New("the source has a Delay, so its messages need an EventTime")
	}
	if b.result.Outputs == nil {
		b.result.Outputs = make([]wire.Output, 0, b.request.Inputs()-out.parent)
	}
	b.result.Outputs = append(b.result.Outputs, wire.Output{
		Parent: out.parent, Stream: stream.number, Time: micros, Payload: payload.Data(), Undistributed: undistributed,
	})
	return nil
}

// A TimerRequest describes a timer on the parent's key.
type TimerRequest struct {
	// StreamID may be empty if the computation declares only one stream of timers.
	StreamID string
	// Name is optional. In each stream, a key has one timer per name, and one unnamed per time.
	Name        string
	TriggerTime time.Time
}

// AddTimer sets a timer, in place of a pending one with the same name. It fires once.
func (out OutputCollector) AddTimer(timer TimerRequest) {
	out.batch.fail(out.changeTimer(timer, false))
}

// CancelTimer cancels the timer that AddTimer would replace, if it is pending. With a name, it needs
// no TriggerTime.
func (out OutputCollector) CancelTimer(timer TimerRequest) {
	out.batch.fail(out.changeTimer(timer, true))
}

func (out OutputCollector) changeTimer(timer TimerRequest, cancel bool) (err error) {
	b, streams := out.batch, out.batch.step.Timers
	change := wire.NewTimer{Parent: out.parent, Stream: timer.StreamID, Name: timer.Name, Cancel: cancel}
	if change.Stream == "" && len(streams) == 1 {
		change.Stream = streams[0].ID
	}
	switch {
	case b.step.Kind != graph.Transform:
		return fatalf("a source has no timers. Set them in a transform after it")
	case out.shared:
		return fatalf("a timer belongs to one key. In a batch function, use WithParent")
	case len(streams) == 0:
		return fatalf("the computation sets a timer, but declares none. Add Timers or ClockTimers to it")
	case !slices.ContainsFunc(streams, func(s graph.Timers) bool { return s.ID == change.Stream }):
		declared := namesOf(streams, func(s graph.Timers) string { return s.ID })
		return fatalf("unknown timer stream %q: the computation declares %q", change.Stream, declared)
	case !utf8.ValidString(timer.Name):
		return fmt.Errorf("the timer's name %q is not UTF-8", timer.Name)
	case cancel && timer.Name != "":
	case timer.TriggerTime.IsZero():
		return errors.New("the timer has no TriggerTime")
	default:
		if change.Trigger, err = row.Micros(timer.TriggerTime); err != nil {
			return fmt.Errorf("timer stream %q: %w", change.Stream, err)
		}
	}
	b.result.Timers = append(b.result.Timers, change)
	return nil
}
