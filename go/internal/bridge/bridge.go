// Package bridge lets package flowtest run a computation without package flow exporting the means.
package bridge

import (
	"context"

	"forebay/internal/graph"
	"forebay/internal/wire"
)

// A Process runs one batch, whose request names its streams.
type Process func(context.Context, *wire.Request) (*wire.Result, *wire.Failure)

// Open checks a *flow.Computation and takes it apart. Package flow sets it.
var Open func(computation any) (*graph.Step, Process, error)
