// Package flow writes Forebay jobs in Go: stateful, exactly-once stream processing in event time.
//
// A job declares a [Pipeline] of computations and passes it to [Main], which starts the forebay
// binary as the worker. The worker owns streams, time and state, and calls the job's handlers in
// batches. A handler keeps what it must remember in the state of its input's key, through
// [OpenYSONState] and its kin. Handlers run in several processes that may be restarted at any
// moment, so variables of the program itself are neither shared nor kept.
//
// Package flowtest runs a computation without a worker. The manual is docs/go.md.
package flow
