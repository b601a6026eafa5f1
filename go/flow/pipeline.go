package flow

import (
	"errors"
	"fmt"

	"forebay/internal/graph"
)

// A Pipeline is a job's graph: computations joined by their streams, and sinks.
type Pipeline struct {
	computations []*Computation
	sinks        []graph.Sink
	defaultInput string
	mistakes     []error
}

// Add adds computations, in any order.
func (p *Pipeline) Add(computations ...*Computation) {
	p.computations = append(p.computations, computations...)
}

// Write adds the step called name, which writes a stream to --output. In a folder, that gives
// name/*.jsonl.
func (p *Pipeline) Write(name string, stream Stream) {
	p.sinks = append(p.sinks, graph.Sink{Name: name, Stream: stream.declared()})
}

// WriteTo is Write for a folder, topic or database of its own, spelled as for --output.
func (p *Pipeline) WriteTo(name string, stream Stream, place string) {
	if place == "" {
		p.mistakes = append(p.mistakes, fmt.Errorf("sink %q: its place is empty", name))
	}
	p.sinks = append(p.sinks, graph.Sink{Name: name, Stream: stream.declared(), Place: place})
}

// DefaultInput says what to read when there is no --input.
func (p *Pipeline) DefaultInput(place string) { p.defaultInput = place }

func (p *Pipeline) check() (*graph.Graph, error) {
	g, mistakes := &graph.Graph{Sinks: p.sinks}, p.mistakes
	for _, c := range p.computations {
		g.Steps, mistakes = append(g.Steps, &c.step), append(mistakes, c.check())
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	return g, g.Check()
}
