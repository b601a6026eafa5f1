package flowtest

import (
	"forebay/flow"
	"forebay/internal/row"
)

// A Response is what the handlers gave back to one call of the harness.
type Response struct {
	harness    *Harness
	messages   []flow.Message
	distribute []bool
	written    []string
}

func (h *Harness) newResponse() *Response { return &Response{harness: h} }

// Messages returns the output of all streams in order, undistributed messages too.
func (r *Response) Messages() []flow.Message { return r.messages }

// Rows returns the columns of each of Messages.
func (r *Response) Rows() []Row {
	r.harness.tb.Helper()
	var rows []Row
	for _, message := range r.messages {
		rows = append(rows, r.harness.values(row.Row(message.Payload)))
	}
	return rows
}

// Distribute tells for each of Messages whether it is published.
func (r *Response) Distribute() []bool { return r.distribute }

// Written names each state that was changed or cleared, once for each key and batch.
func (r *Response) Written() []string { return r.written }
