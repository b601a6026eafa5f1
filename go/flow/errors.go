package flow

import (
	"errors"
	"fmt"

	"forebay/internal/graph"
	"forebay/internal/row"
)

// Mistakes in a job, to test for with [errors.Is]. A handler that returns one stops the job, even
// under --on-error divert.
var (
	// ErrInvalidStateName means that an external state's name lacks its leading slash, or that an
	// internal state's has one.
	ErrInvalidStateName = graph.ErrInvalidStateName

	// ErrUnknownState means that the computation declares no state of that name and kind. The
	// message lists those that it does.
	ErrUnknownState = errors.New("unknown state")

	// ErrStateNotRead means that the state was not read for the input's key, as for an input that
	// is not being handled. A key that merely has no row is not an error.
	ErrStateNotRead = errors.New("state not read")

	// ErrDistributeOnTransform means that a computation that is not a source called
	// [OutputCollector.AddUndistributedMessage].
	ErrDistributeOnTransform = errors.New("only a source can add an undistributed message")
)

// A fatalError is no fault of the input, so setting the input aside would lose good data.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func fatalf(format string, args ...any) error { return fatalError{fmt.Errorf(format, args...)} }

func isFatal(err error) bool {
	return errors.As(err, new(fatalError)) || errors.As(err, new(row.MismatchError))
}
