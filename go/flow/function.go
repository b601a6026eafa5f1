package flow

import "context"

// A RowFunction handles messages one at a time. It may be a [RowTimerFunction] and a
// [RowVisitFunction] too.
//
// An error or a panic fails the whole batch, and none of its state, timers or output is kept. The
// worker then follows --on-error. Calls for different batches may run at the same time.
type RowFunction interface {
	OnMessage(ctx context.Context, rt Runtime, msg ExtendedMessage, out OutputCollector) error
}

// A RowTimerFunction handles timers one at a time.
type RowTimerFunction interface {
	OnTimer(ctx context.Context, rt Runtime, timer Timer, out OutputCollector) error
}

// A RowVisitFunction handles visits one at a time.
type RowVisitFunction interface {
	OnVisit(ctx context.Context, rt Runtime, visit Visit, out OutputCollector) error
}

// A BatchFunction handles many messages of mixed keys at once. It may handle timers and visits too,
// by row or by batch. Where a batch ends is not fixed, and may differ on replay.
type BatchFunction interface {
	OnMessages(ctx context.Context, rt Runtime, msgs []ExtendedMessage, out OutputCollector) error
}

// A BatchTimerFunction handles many timers at once.
type BatchTimerFunction interface {
	OnTimers(ctx context.Context, rt Runtime, timers []Timer, out OutputCollector) error
}

// A BatchVisitFunction handles many visits at once.
type BatchVisitFunction interface {
	OnVisits(ctx context.Context, rt Runtime, visits []Visit, out OutputCollector) error
}

// RowFunc makes a plain function a [RowFunction].
type RowFunc func(ctx context.Context, rt Runtime, msg ExtendedMessage, out OutputCollector) error

// OnMessage calls f.
func (f RowFunc) OnMessage(ctx context.Context, rt Runtime, msg ExtendedMessage, out OutputCollector) error {
	return f(ctx, rt, msg, out)
}

// BatchFunc makes a plain function a [BatchFunction].
type BatchFunc func(ctx context.Context, rt Runtime, msgs []ExtendedMessage, out OutputCollector) error

// OnMessages calls f.
func (f BatchFunc) OnMessages(ctx context.Context, rt Runtime, msgs []ExtendedMessage, out OutputCollector) error {
	return f(ctx, rt, msgs, out)
}

// A handler takes one kind of input in batches if it can, and else by row.
type handler[I any] struct {
	row   func(context.Context, Runtime, I, OutputCollector) error
	batch func(context.Context, Runtime, []I, OutputCollector) error
}

func (h handler[I]) exists() bool { return h.row != nil || h.batch != nil }

type handlers struct {
	messages handler[ExtendedMessage]
	timers   handler[Timer]
	visits   handler[Visit]
}

func rowHandlers(fn RowFunction) handlers {
	h := optionalHandlers(fn)
	if fn != nil {
		h.messages.row = fn.OnMessage
	}
	return h
}

func batchHandlers(fn BatchFunction) handlers {
	h := optionalHandlers(fn)
	if fn != nil {
		h.messages.batch = fn.OnMessages
	}
	return h
}

func optionalHandlers(fn any) (h handlers) {
	if fn, ok := fn.(RowTimerFunction); ok {
		h.timers.row = fn.OnTimer
	}
	if fn, ok := fn.(BatchTimerFunction); ok {
		h.timers.batch = fn.OnTimers
	}
	if fn, ok := fn.(RowVisitFunction); ok {
		h.visits.row = fn.OnVisit
	}
	if fn, ok := fn.(BatchVisitFunction); ok {
		h.visits.batch = fn.OnVisits
	}
	return h
}
