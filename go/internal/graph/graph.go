package graph

import (
	"errors"
	"fmt"
	"slices"
)

// A Graph is a whole job, whose steps have each passed their own Check.
type Graph struct {
	Steps []*Step
	Sinks []Sink
}

// A Sink writes a stream to Place, or else to the job's output.
type Sink struct {
	Name, Place string
	Stream      Stream
}

// Check reports the mistakes in how the steps are joined.
func (g *Graph) Check() error {
	if !slices.ContainsFunc(g.Steps, func(s *Step) bool { return s.Kind != Transform }) {
		return errors.New("the pipeline has no source")
	}
	var steps, streams names
	produced := map[string]Stream{}
	for _, step := range g.Steps {
		errs := []error{steps.add("step", step.ID)}
		if step.Kind == SourceFunction {
			// The worker reads in a step of its own, named for the stream.
			raw := step.Inputs[0].ID
			errs = append(errs, steps.add("step or source stream", raw), streams.add("produced stream", raw))
		}
		for _, stream := range step.Outputs {
			errs = append(errs, streams.add("produced stream", stream.ID))
			produced[stream.ID] = stream
		}
		for _, stream := range step.Timers {
			if slices.ContainsFunc(slices.Concat(step.Inputs, step.Outputs), func(s Stream) bool { return s.ID == stream.ID }) {
				errs = append(errs, fmt.Errorf("%q names a stream of both messages and timers", stream.ID))
			}
		}
		if err := errors.Join(errs...); err != nil {
			return fmt.Errorf("computation %q: %w", step.ID, err)
		}
	}
	consume := func(stream Stream) error {
		switch source, ok := produced[stream.ID]; {
		case !ok:
			return fmt.Errorf("no computation has the output stream %q", stream.ID)
		case !source.Schema.Equal(stream.Schema):
			return fmt.Errorf("stream %q is declared with two different schemas", stream.ID)
		}
		return nil
	}
	for _, step := range g.Steps {
		for _, stream := range step.Inputs {
			if err := consume(stream); err != nil && step.Kind == Transform {
				return fmt.Errorf("computation %q: %w", step.ID, err)
			}
		}
	}
	for _, sink := range g.Sinks {
		if err := errors.Join(steps.addID("step", sink.Name), consume(sink.Stream)); err != nil {
			return fmt.Errorf("sink %q: %w", sink.Name, err)
		}
	}
	return nil
}
