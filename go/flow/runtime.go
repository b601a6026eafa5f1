package flow

import (
	"time"

	"forebay/internal/row"
	"forebay/internal/wire"
)

// A Runtime is a handler's way to its batch. It, and whatever is opened through it, is for one
// goroutine at a time and ends with the batch.
type Runtime struct{ batch *batch }

// KeySchema returns the columns of the inputs' keys.
func (rt Runtime) KeySchema() Schema { return Schema(rt.batch.keySchema) }

// Watermark returns the time that the computation has reached: no on-time message before it is
// still to come. It is zero until there is one.
func (rt Runtime) Watermark() time.Time {
	if rt.batch.request.Watermark == wire.NoWatermark {
		return time.Time{}
	}
	return row.TimeAt(rt.batch.request.Watermark)
}
