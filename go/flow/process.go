package flow

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"

	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/wire"
)

// A processor runs the batches of a computation that has passed its check.
type processor struct {
	step      *graph.Step
	handlers  handlers
	keySchema row.Schema
}

func newProcessor(c *Computation) *processor {
	keySchema, _ := c.step.KeySchema()
	return &processor{&c.step, c.handlers, keySchema}
}

// process gives all of a batch's effects, or none.
func (p *processor) process(ctx context.Context, request *wire.Request) (result *wire.Result, failure *wire.Failure) {
	b, err := newBatch(p, request)
	if err != nil {
		return nil, &wire.Failure{Err: err, Fatal: true}
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case fatalError:
			failure = b.failure(cause)
		default:
			failure = b.failure(fmt.Errorf("panic%s: %v", panicSite(), cause))
		}
		b.over = true
	}()
	messages, timers, visits := len(request.Messages), len(request.Timers), len(request.Visits)
	if err = p.handlers.messages.run(ctx, b, 0, messages, b.message); err == nil {
		err = p.handlers.timers.run(ctx, b, messages, timers, b.timer)
	}
	if err == nil {
		err = p.handlers.visits.run(ctx, b, messages+timers, visits, b.visit)
	}
	if err == nil {
		err = b.finish()
	}
	if err != nil {
		return nil, b.failure(err)
	}
	return &b.result, nil
}

// run handles the count inputs that are numbered from first.
func (h handler[I]) run(ctx context.Context, b *batch, first, count int, input func(int) I) error {
	switch {
	case count == 0:
		return nil
	case h.batch != nil:
		inputs := make([]I, count)
		for i := range inputs {
			inputs[i] = input(first + i)
		}
		err := h.batch(ctx, Runtime{b}, inputs, OutputCollector{batch: b, shared: true})
		return cmp.Or(b.fault, err)
	case h.row == nil:
		return fatalf("the function has no handler for a %T", input(first))
	}
	for b.current = first; b.current < first+count; b.current++ {
		if err := h.row(ctx, Runtime{b}, input(b.current), OutputCollector{batch: b, parent: b.current}); err != nil || b.fault != nil {
			return cmp.Or(b.fault, err)
		}
	}
	b.current = noInput
	return nil
}

func (b *batch) failure(err error) *wire.Failure {
	failure := &wire.Failure{Err: err, Fatal: isFatal(err)}
	if b.current != noInput || b.request.Inputs() == 1 {
		failure.InputID, _, _ = b.request.Input(max(b.current, 0))
	}
	return failure
}

// panicSite names the line that panicked, when a deferred function calls it.
func panicSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Sprintf(" at %s:%d", frame.File, frame.Line)
		}
	}
	return ""
}
