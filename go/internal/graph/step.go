// Package graph holds what a job declares, checks it, and writes it as a spec for the worker.
package graph

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"forebay/internal/row"
)

// ErrInvalidStateName is exported by package flow.
var ErrInvalidStateName = errors.New("invalid state name")

// A Kind is a computation's class in a spec.
type Kind string

// The kinds of step.
const (
	PlainSource    Kind = "NYT::NFlow::TSwiftPassthroughOrderedSourceComputation"
	SourceFunction Kind = "NYT::NFlow::NCompanion::TTransformOrderedSourceCompanionComputation"
	Transform      Kind = "NYT::NFlow::NCompanion::TTransformCompanionComputation"
)

// A Step is a computation without its code.
type Step struct {
	ID              string
	Kind            Kind
	Inputs, Outputs []Stream
	States          []State

	// For a source.
	Place, TimeColumn string
	Delay             *time.Duration
	IdleAfter         time.Duration

	// For a transform.
	KeyColumns              []string
	Timers                  []Timers
	Tables                  []Table
	InTimeOrder, VisitAtEnd bool
	VisitEvery, OutputLag   time.Duration
}

// A Stream is a named flow of rows.
type Stream struct {
	ID     string
	Schema row.Schema
}

// A State is an internal state.
type State struct {
	Name     string
	Expiring bool
}

// Timers is a stream of timers.
type Timers struct {
	ID      string
	ByClock bool
}

// A Table is an external state. It is joined if it has FreshFor.
type Table struct {
	Name, Database, Table string
	Schema                row.Schema
	FreshFor              *time.Duration
}

// Joined reports whether the job only reads the table.
func (t Table) Joined() bool { return t.FreshFor != nil }

// CheckStateName tells an internal state's name from a table's.
func CheckStateName(name string, table bool) error {
	switch slash := strings.HasPrefix(name, "/"); {
	case name == "" || name == "/":
		return fmt.Errorf("%w %q: it is empty", ErrInvalidStateName, name)
	case table && !slash:
		return fmt.Errorf("%w %q: that of an external state starts with /", ErrInvalidStateName, name)
	case !table && slash:
		return fmt.Errorf("%w %q: only that of an external state starts with /", ErrInvalidStateName, name)
	}
	return nil
}

var idPattern = regexp.MustCompile(`^[0-9A-Za-z_-]+$`)

// names collects ids that must differ.
type names []string

func (n *names) addID(what, id string) error {
	if !idPattern.MatchString(id) {
		return fmt.Errorf("the %s name %q must consist of ASCII letters, digits, - and _", what, id)
	}
	return n.add(what, id)
}

func (n *names) add(what, name string) error {
	if slices.Contains(*n, name) {
		return fmt.Errorf("the %s name %q is used twice", what, name)
	}
	*n = append(*n, name)
	return nil
}

// Check reports the mistakes that show without the rest of the graph.
func (s *Step) Check() error {
	var inputs, outputs, timers, states names
	errs := []error{new(names).addID("step", s.ID)}
	for _, stream := range s.Inputs {
		errs = append(errs, inputs.addID("input stream", stream.ID), schemaError("stream", stream.ID, stream.Schema))
	}
	for _, stream := range s.Outputs {
		errs = append(errs, outputs.addID("output stream", stream.ID), schemaError("stream", stream.ID, stream.Schema))
	}
	for _, stream := range s.Timers {
		errs = append(errs, timers.addID("timer stream", stream.ID))
	}
	for _, state := range s.States {
		errs = append(errs, CheckStateName(state.Name, false), states.add("state", state.Name))
	}
	for _, table := range s.Tables {
		errs = append(errs, CheckStateName(table.Name, true), states.add("state", table.Name), schemaError("state", table.Name, table.Schema))
	}
	if s.Kind == Transform {
		_, err := s.KeySchema()
		errs = append(errs, err)
	} else {
		errs = append(errs, s.checkSource())
	}
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func schemaError(what, name string, schema row.Schema) error {
	switch {
	case schema.Err() != nil:
		return fmt.Errorf("%s %q: %w", what, name, schema.Err())
	case len(schema.Columns()) == 0:
		return fmt.Errorf("%s %q has no columns", what, name)
	}
	return nil
}

func (s *Step) checkSource() error {
	switch {
	case len(s.Inputs) != 1:
		return errors.New("a source reads one stream. Name it with From")
	case len(s.Outputs) == 0:
		return errors.New("a source needs an output stream. Name it with To")
	case s.IdleAfter != 0 && s.Delay == nil:
		return errors.New("IdleAfter is about event time, so the source needs Delay too")
	case s.Kind == SourceFunction:
		return nil
	case (s.TimeColumn == "") != (s.Delay == nil):
		return errors.New("for event time, the source needs both TimeColumn and Delay")
	case s.TimeColumn == "":
		return nil
	}
	schema := s.Inputs[0].Schema
	i, err := schema.Find(s.TimeColumn)
	if err != nil {
		return fmt.Errorf("TimeColumn: %w", err)
	}
	if column := schema.Columns()[i]; column.Type != row.Time || !column.Required {
		return fmt.Errorf("TimeColumn: %q must be a time.Time, and not optional", column.Name)
	}
	return nil
}

// KeySchema returns the key's columns, on which all input streams must agree.
func (s *Step) KeySchema() (row.Schema, error) {
	if s.Kind == Transform && len(s.Inputs) == 0 {
		return row.Schema{}, errors.New("it has no input stream. Name one with From")
	}
	key := make([]row.Column, len(s.KeyColumns))
	for k, name := range s.KeyColumns {
		for n, stream := range s.Inputs {
			i, err := stream.Schema.Find(name)
			if err != nil {
				return row.Schema{}, fmt.Errorf("KeyBy: stream %q: %w", stream.ID, err)
			}
			switch column := stream.Schema.Columns()[i]; {
			case column.Type == row.Double || column.Type == row.Any:
				return row.Schema{}, fmt.Errorf("KeyBy: column %q is of type %s, which cannot be in a key", name, column.Type)
			case n == 0:
				key[k] = column
			case column.Type != key[k].Type:
				return row.Schema{}, fmt.Errorf("KeyBy: column %q is %s in stream %q, but %s in %q", name, key[k].Type, s.Inputs[0].ID, column.Type, stream.ID)
			default:
				key[k].Required = key[k].Required && column.Required
			}
		}
	}
	schema := row.NewSchema(key)
	if schema.Err() != nil {
		return schema, fmt.Errorf("KeyBy: %w", schema.Err())
	}
	return schema, nil
}
