package flowtest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"forebay/flow"
	"forebay/flowtest"
	"forebay/internal/assert"
)

// An order asks for the timer of a name at a second, on a stream.
type order struct {
	Stream string `yson:"stream"`
	Name   string `yson:"name"`
	Second int64  `yson:"second"`
}

// alarms sets the timers that are ordered, and logs every call.
type alarms struct{ log []string }

func (a *alarms) OnMessage(_ context.Context, _ flow.Runtime, msg flow.ExtendedMessage, out flow.OutputCollector) error {
	var o order
	err := msg.ConvertTo(&o)
	a.log = append(a.log, fmt.Sprint("set ", o.Name))
	out.AddTimer(flow.TimerRequest{StreamID: o.Stream, Name: o.Name, TriggerTime: at(o.Second)})
	return err
}

func (a *alarms) OnTimer(_ context.Context, rt flow.Runtime, timer flow.Timer, out flow.OutputCollector) error {
	a.log = append(a.log, fmt.Sprint(timer.StreamID, " ", timer.Name, " at ", timer.EventTime.Unix(), " of ", rt.Watermark().Unix()))
	if timer.Name == "snooze" {
		out.AddTimer(flow.TimerRequest{StreamID: "event", Name: "again", TriggerTime: timer.TriggerTime.Add(time.Second)})
		out.CancelTimer(flow.TimerRequest{StreamID: "event", Name: "doomed"})
	}
	return nil
}

func (a *alarms) computation() *flow.Computation {
	return flow.NewRowComputation("alarms", a).From(flow.NewYSONStream[order]("orders")).Timers("event").ClockTimers("clock")
}

func at(second int64) time.Time { return time.Unix(second, 0) }

func ordered(h *flowtest.Harness, now int64, stream, name string, second int64) flow.Input {
	return h.MessageAt(at(now), "orders", flowtest.Row{"stream": stream, "name": name, "second": second})
}

func TestTimersFireOnceInOrderAndAffectThoseAfterThem(t *testing.T) {
	var a alarms
	h := flowtest.New(t, a.computation())
	h.Process(ordered(h, 0, "event", "last", 9), ordered(h, 0, "event", "doomed", 5), ordered(h, 0, "event", "snooze", 3))
	a.log = nil
	h.SetWatermark(at(8))
	assert.Equal(t, a.log, []string{"event snooze at 3 of 3", "event again at 4 of 4"})
	h.SetWatermark(at(9))
	h.SetWatermark(at(99))
	assert.Equal(t, a.log[2:], []string{"event last at 9 of 9"})
}

func TestClockTimersFollowTheClockAlone(t *testing.T) {
	var a alarms
	h := flowtest.New(t, a.computation())
	h.Process(ordered(h, 70, "clock", "x", 5))
	h.SetWatermark(at(60))
	h.SetClock(at(4))
	assert.Equal(t, a.log, []string{"set x"})
	h.SetClock(at(5))
	assert.Equal(t, a.log[1:], []string{"clock x at 70 of 60"})
}

func TestTimeOrderSortsMessagesAmongTimers(t *testing.T) {
	var a alarms
	h := flowtest.New(t, a.computation().InTimeOrder())
	h.Process(ordered(h, 5, "event", "b", 2), ordered(h, 1, "event", "a", 5))
	assert.Equal(t, a.log, []string{"set a", "event a at 5 of 5", "set b", "event b at 5 of 5"})
}

// A doomedTest turns the failure of a test into a panic.
type doomedTest struct{ testing.TB }

func (doomedTest) Fatalf(format string, args ...any) { panic(fmt.Errorf(format, args...)) }

func TestMistakesFailTheTest(t *testing.T) {
	for want, mistake := range map[string]func(*flowtest.Harness){
		`"typo" is not an input stream`:     func(h *flowtest.Harness) { h.Message("typo", nil) },
		`column "stream" is required`:       func(h *flowtest.Harness) { h.Message("orders", nil) },
		`no internal state "x"`:             func(h *flowtest.Harness) { h.RawState("x", h.Key(nil)) },
		`no external state "/x"`:            func(h *flowtest.Harness) { h.PutExternalState("/x", h.Key(nil), nil) },
		"only a source has partitions":      func(h *flowtest.Harness) { h.SetPartition(1) },
		`unknown timer stream "typo"`:       func(h *flowtest.Harness) { h.Process(ordered(h, 0, "typo", "a", 1)) },
		"the batch did not fail":            func(h *flowtest.Harness) { h.ProcessError(ordered(h, 0, "event", "a", 1)) },
		`computation "alarms": KeyBy: stre`: func(*flowtest.Harness) { flowtest.New(doomedTest{t}, new(alarms).computation().KeyBy("x")) },
	} {
		func() {
			defer func() {
				err, _ := recover().(error)
				assert.Fails(t, err, want)
			}()
			mistake(flowtest.New(doomedTest{t}, new(alarms).computation()))
		}()
	}
}
