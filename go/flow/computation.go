package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"forebay/internal/bridge"
	"forebay/internal/graph"
	"forebay/internal/row"
)

// A Computation is a named step: a source, or a transform of streams by key. Its stored state
// belongs to the name.
//
// Each method declares one thing and returns the computation. A mistake is reported at the start
// of the job or test.
type Computation struct {
	step     graph.Step
	handlers handlers
	mistake  error
}

// NewSource reads records as the messages of a stream, whose name it takes.
func NewSource(stream Stream) *Computation {
	streams := []graph.Stream{stream.declared()}
	return &Computation{step: graph.Step{ID: stream.ID, Kind: graph.PlainSource, Inputs: streams, Outputs: streams}}
}

// NewRowSourceComputation is a source whose function turns each record into messages. It sees a
// partition's records in order, and has state per partition. Records are read as the stream that
// is given to [Computation.From].
func NewRowSourceComputation(id string, fn RowFunction) *Computation {
	return &Computation{step: graph.Step{ID: id, Kind: graph.SourceFunction}, handlers: rowHandlers(fn)}
}

// NewBatchSourceComputation is [NewRowSourceComputation] for many records of one partition at once.
func NewBatchSourceComputation(id string, fn BatchFunction) *Computation {
	return &Computation{step: graph.Step{ID: id, Kind: graph.SourceFunction}, handlers: batchHandlers(fn)}
}

// NewRowComputation is a transform that handles one input at a time.
func NewRowComputation(id string, fn RowFunction) *Computation {
	return &Computation{step: graph.Step{ID: id, Kind: graph.Transform}, handlers: rowHandlers(fn)}
}

// NewBatchComputation is a transform that handles many messages at once.
func NewBatchComputation(id string, fn BatchFunction) *Computation {
	return &Computation{step: graph.Step{ID: id, Kind: graph.Transform}, handlers: batchHandlers(fn)}
}

// From adds input streams.
func (c *Computation) From(streams ...Stream) *Computation {
	for _, stream := range streams {
		c.step.Inputs = append(c.step.Inputs, stream.declared())
	}
	return c.only("From", graph.SourceFunction, graph.Transform)
}

// To adds output streams. No other computation may produce them.
func (c *Computation) To(streams ...Stream) *Computation {
	for _, stream := range streams {
		c.step.Outputs = append(c.step.Outputs, stream.declared())
	}
	return c.only("To", graph.SourceFunction, graph.Transform)
}

// Place makes a source read a file, folder or topic of its own, and not --input.
func (c *Computation) Place(place string) *Computation {
	c.step.Place = place
	c.require(place != "", "Place is empty")
	return c.only("Place", graph.PlainSource, graph.SourceFunction)
}

// Delay gives a source event time. A message is late, and is set aside, if it is more than delay
// behind the latest of its partition. --delay overrides it.
//
// The time is the [Computation.TimeColumn], or the EventTime that the source's function gives.
func (c *Computation) Delay(delay time.Duration) *Computation {
	c.step.Delay = &delay
	c.require(delay >= 0, "Delay is negative")
	return c.only("Delay", graph.PlainSource, graph.SourceFunction)
}

// TimeColumn names the event time of a source that has no function.
func (c *Computation) TimeColumn(column string) *Computation {
	c.step.TimeColumn = column
	return c.only("TimeColumn", graph.PlainSource)
}

// IdleAfter lets the watermark pass a source's partition that has been silent for this long.
func (c *Computation) IdleAfter(silence time.Duration) *Computation {
	c.step.IdleAfter = silence
	c.require(silence >= time.Microsecond, "IdleAfter must be at least a microsecond")
	return c.only("IdleAfter", graph.PlainSource, graph.SourceFunction)
}

// KeyBy adds columns to a transform's key. Every input stream must have them. Without it, all
// messages share one key.
func (c *Computation) KeyBy(columns ...string) *Computation {
	c.step.KeyColumns = append(c.step.KeyColumns, columns...)
	return c.only("KeyBy", graph.Transform)
}

// InTimeOrder makes a transform see each key's messages and timers sorted by event time.
func (c *Computation) InTimeOrder() *Computation {
	c.step.InTimeOrder = true
	return c.only("InTimeOrder", graph.Transform)
}

// OutputLag lets a transform date an output up to this long before its parent.
func (c *Computation) OutputLag(lag time.Duration) *Computation {
	c.step.OutputLag = lag
	c.require(lag >= 0, "OutputLag is negative")
	return c.only("OutputLag", graph.Transform)
}

// State declares an internal state, for [OpenYSONState], [OpenRawState] or [OpenProtoState].
func (c *Computation) State(name string) *Computation {
	c.step.States = append(c.step.States, graph.State{Name: name})
	return c.only("State", graph.SourceFunction, graph.Transform)
}

// ExpiringState declares an internal state that may be given an expiry with ExpireAt.
func (c *Computation) ExpiringState(name string) *Computation {
	c.step.States = append(c.step.States, graph.State{Name: name, Expiring: true})
	return c.only("ExpiringState", graph.Transform)
}

// ExternalState declares a table that the transform owns, for [OpenExternalState]. Its name starts
// with a slash.
func (c *Computation) ExternalState(name string, table Table) *Computation {
	return c.table(name, table, nil).only("ExternalState", graph.Transform)
}

// JoinedExternalState declares a table that the transform only reads, for
// [OpenJoinedExternalState]. A row is read again once it is older than freshFor.
func (c *Computation) JoinedExternalState(name string, table Table, freshFor time.Duration) *Computation {
	c.require(freshFor >= 0, "the freshness of a joined state is negative")
	return c.table(name, table, &freshFor).only("JoinedExternalState", graph.Transform)
}

func (c *Computation) table(name string, table Table, freshFor *time.Duration) *Computation {
	c.require(table.Database != "" && table.Name != "", fmt.Sprintf("the table of state %q needs a Database and a Name", name))
	// A missing row travels as a row of nulls.
	schema := row.Schema(table.Schema).Optional()
	c.step.Tables = append(c.step.Tables, graph.Table{Name: name, Database: table.Database, Table: table.Name, Schema: schema, FreshFor: freshFor})
	return c
}

// Timers declares a stream of timers that fire when the watermark reaches their time.
func (c *Computation) Timers(streamID string) *Computation {
	c.step.Timers = append(c.step.Timers, graph.Timers{ID: streamID})
	return c.only("Timers", graph.Transform)
}

// ClockTimers declares a stream of timers that fire when the wall clock reaches their time.
func (c *Computation) ClockTimers(streamID string) *Computation {
	c.step.Timers = append(c.step.Timers, graph.Timers{ID: streamID, ByClock: true})
	return c.only("ClockTimers", graph.Transform)
}

// VisitAtEnd visits each key that has internal state or timers when the job finishes.
func (c *Computation) VisitAtEnd() *Computation {
	c.step.VisitAtEnd = true
	return c.only("VisitAtEnd", graph.Transform)
}

// VisitEvery visits each key that has internal state or timers again and again, by the wall clock.
func (c *Computation) VisitEvery(period time.Duration) *Computation {
	c.step.VisitEvery = period
	c.require(period >= time.Microsecond, "VisitEvery must be at least a microsecond")
	return c.only("VisitEvery", graph.Transform)
}

func (c *Computation) require(holds bool, mistake string) {
	if !holds && c.mistake == nil {
		c.mistake = errors.New(mistake)
	}
}

var kindNames = map[graph.Kind]string{
	graph.PlainSource:    "a source with no function",
	graph.SourceFunction: "a source with a function",
	graph.Transform:      "a transform",
}

func (c *Computation) only(method string, kinds ...graph.Kind) *Computation {
	c.require(slices.Contains(kinds, c.step.Kind), method+" does not apply to "+kindNames[c.step.Kind])
	return c
}

func (c *Computation) check() error {
	step, h := &c.step, c.handlers
	c.require(h.messages.exists() || step.Kind == graph.PlainSource, "its function is nil")
	c.require(h.timers.exists() || len(step.Timers) == 0, "it declares timers, but its function has no OnTimer or OnTimers")
	c.require(h.visits.exists() || !step.VisitAtEnd && step.VisitEvery == 0, "it asks for visits, but its function has no OnVisit or OnVisits")
	if err := cmp.Or(c.mistake, step.Check()); err != nil {
		return fmt.Errorf("computation %q: %w", step.ID, err)
	}
	return nil
}

func init() {
	bridge.Open = func(computation any) (*graph.Step, bridge.Process, error) {
		c := computation.(*Computation)
		if err := c.check(); err != nil {
			return nil, nil, err
		}
		return &c.step, newProcessor(c).process, nil
	}
}
