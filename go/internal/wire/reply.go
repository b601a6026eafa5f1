package wire

import "strings"

// A Status is the outcome that a reply states.
type Status int64

// The statuses that a companion gives.
const (
	OK Status = iota
	Failed
	JobNotFound
)

// A Result is all that a successful batch did. Outputs and timers are sorted by parent.
type Result struct {
	Outputs            []Output
	Timers             []NewTimer
	Internal, External []State
}

// An Output is a message that the input numbered Parent led to.
type Output struct {
	Parent        int
	Stream, Time  int64
	Payload       []byte
	Undistributed bool
}

// A NewTimer sets or cancels a timer on the key of the input numbered Parent.
type NewTimer struct {
	Parent       int
	Stream, Name string
	Trigger      int64
	Cancel       bool
}

// A Failure is why a batch failed.
type Failure struct {
	Err error
	// InputID names the input to blame, if there is one.
	InputID string
	// Fatal is set when setting inputs aside would only hide the cause.
	Fatal bool
}

func beginReply(out []byte, request *Request) writer {
	w := writer{out}
	w.text(1, request.ID)
	w.text(2, request.Job)
	return w
}

// emptyMetrics has both required fields, at 0.
const emptyMetrics = "\x08\x00\x10\x00"

// AppendInfo appends the reply to CompanionInfo.
func AppendInfo(out, payload []byte) []byte {
	w := writer{out}
	w.bytes(1, payload)
	w.number(2, int64(OK))
	return w.out
}

// AppendJobPut appends the reply to PutJob.
func AppendJobPut(out []byte, request *Request) []byte {
	w := beginReply(out, request)
	w.text(3, emptyMetrics)
	w.number(4, int64(OK))
	return w.out
}

// AppendJobRemoved appends the reply to RemoveJob.
func AppendJobRemoved(out []byte, request *Request) []byte {
	w := beginReply(out, request)
	w.number(3, int64(OK))
	return w.out
}

func beginBatchReply(out []byte, request *Request, status Status) writer {
	w := beginReply(out, request)
	w.text(4, emptyMetrics)
	w.number(5, int64(status))
	return w
}

// AppendJobNotFound appends the reply to a batch that must come again with its job's description.
func AppendJobNotFound(out []byte, request *Request) []byte {
	return beginBatchReply(out, request, JobNotFound).out
}

// AppendFailure appends the reply to a batch that failed.
func AppendFailure(out []byte, request *Request, failure *Failure) []byte {
	w := beginBatchReply(out, request, Failed)
	start := w.begin(100)
	w.text(1, strings.ToValidUTF8(failure.Err.Error(), "\uFFFD"))
	if failure.InputID != "" {
		w.text(2, failure.InputID)
	}
	w.flag(3, failure.Fatal)
	w.end(start)
	return w.out
}

// AppendResult appends the reply to a batch that succeeded.
func AppendResult(out []byte, request *Request, result *Result) []byte {
	w := beginBatchReply(out, request, OK)
	data := w.begin(3)
	outputs, timers := result.Outputs, result.Timers
	for parent := 0; len(outputs)+len(timers) > 0; parent++ {
		var o, t int
		for o < len(outputs) && outputs[o].Parent == parent {
			o++
		}
		for t < len(timers) && timers[t].Parent == parent {
			t++
		}
		if o+t > 0 {
			id, _, _ := request.Input(parent)
			w.group(id, outputs[:o], timers[:t])
			outputs, timers = outputs[o:], timers[t:]
		}
	}
	for _, state := range result.Internal {
		start := w.begin(2)
		w.state(state)
		w.end(start)
	}
	for _, state := range result.External {
		start := w.begin(3)
		w.state(state)
		w.end(start)
	}
	w.end(data)
	return w.out
}

func (w *writer) group(parent string, outputs []Output, timers []NewTimer) {
	group, withheld := w.begin(1), false
	for i := range outputs {
		output := &outputs[i]
		start := w.begin(1)
		// The worker assigns the id and the system time, but the fields are required.
		w.text(1, "")
		w.number(2, 0)
		w.bytes(4, output.Payload)
		w.number(5, output.Stream)
		w.number(6, output.Time)
		w.end(start)
		withheld = withheld || output.Undistributed
	}
	for _, timer := range timers {
		start := w.begin(2)
		w.number(1, timer.Trigger)
		w.text(3, timer.Stream)
		if timer.Name != "" {
			w.text(100, timer.Name)
		}
		if timer.Cancel {
			w.flag(101, true)
		}
		w.end(start)
	}
	w.text(3, parent)
	for i := 0; withheld && i < len(outputs); i++ {
		w.flag(4, !outputs[i].Undistributed)
	}
	w.end(group)
}

func (w *writer) state(state State) {
	w.text(1, state.Name)
	if state.Schema != nil {
		w.bytes(2, state.Schema)
	}
	for i := range state.Items {
		item := &state.Items[i]
		start := w.begin(3)
		w.bytes(1, item.Key)
		w.flag(2, len(item.Data) == 0)
		if len(item.Data) > 0 {
			w.bytes(3, item.Data)
			if item.ExpiresAt != Never {
				w.number(100, item.ExpiresAt)
			}
		}
		w.end(start)
	}
}
