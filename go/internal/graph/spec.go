package graph

import (
	"reflect"
	"slices"
	"time"

	"forebay/internal/row"
	"forebay/internal/yson"
)

type node map[string]any

// pruned drops the keys that do not apply.
func (n node) pruned() node {
	for key, value := range n {
		v := reflect.ValueOf(value)
		if v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0 {
			delete(n, key)
		}
	}
	return n
}

// span keeps a span of 0 apart from none.
func span(d *time.Duration) *int64 {
	if d == nil {
		return nil
	}
	micros := d.Microseconds()
	return &micros
}

// Spec returns the checked graph as docs/companion-protocol.md describes it. The worker will run
// executable with args as the companion.
func (g *Graph) Spec(executable string, args []string) ([]byte, error) {
	streams, computations := node{}, node{}
	for _, step := range g.Steps {
		for _, stream := range slices.Concat(step.Inputs, step.Outputs) {
			streams[stream.ID] = node{"schema": stream.Schema.Columns()}
		}
		computation, err := g.computation(step)
		if err != nil {
			return nil, err
		}
		computations[step.ID] = computation
	}
	companion := node{
		"resource_class_name": "NYT::NFlow::NCompanion::TCompanionManager",
		"parameters":          node{"entrypoint": node{"executable": executable, "args": append([]string{}, args...)}},
	}
	return yson.Text(node{"spec": node{
		"resources": node{"companion": companion}, "streams": streams, "computations": computations,
	}})
}

func ids(streams []Stream) []string {
	all := []string{}
	for _, stream := range streams {
		all = append(all, stream.ID)
	}
	return all
}

func (g *Graph) computation(step *Step) (node, error) {
	var states []string
	for _, state := range step.States {
		states = append(states, state.Name)
	}
	timers := node{}
	for _, stream := range step.Timers {
		if timers[stream.ID] = (node{"time_type": "event_time"}); stream.ByClock {
			timers[stream.ID] = node{"time_type": "current_time"}
		}
	}
	computation := node{
		"computation_class_name": step.Kind,
		"parameters":             node{"internal_states": states}.pruned(),
		"timer_streams":          timers,
	}.pruned()
	computation["output_stream_ids"] = ids(step.Outputs)
	computation["forebay"] = g.extensions(step)
	if step.Kind != PlainSource {
		computation["required_resource_ids"] = node{"companion": node{}}
	}
	if step.Kind == Transform {
		key, err := step.KeySchema()
		if err != nil {
			return nil, err
		}
		computation["input_stream_ids"] = ids(step.Inputs)
		computation["group_by_schema"] = append([]row.Column{}, key.Columns()...)
	}
	return computation, nil
}

func (g *Graph) extensions(step *Step) node {
	var expiring []string
	for _, state := range step.States {
		if state.Expiring {
			expiring = append(expiring, state.Name)
		}
	}
	source, sinks, tables := node{}, node{}, node{}
	if step.Kind != Transform {
		source = node{
			"stream":      step.Inputs[0].ID,
			"place":       step.Place,
			"time_column": step.TimeColumn,
			"delay":       span(step.Delay),
			"idle_after":  step.IdleAfter.Microseconds(),
		}
	}
	for _, sink := range g.Sinks {
		if slices.Contains(ids(step.Outputs), sink.Stream.ID) {
			sinks[sink.Name] = node{"stream": sink.Stream.ID, "place": sink.Place}.pruned()
		}
	}
	for _, table := range step.Tables {
		tables[table.Name] = node{
			"database": table.Database, "table": table.Table, "schema": table.Schema.Columns(), "fresh_for": span(table.FreshFor),
		}.pruned()
	}
	return node{
		"source":          source.pruned(),
		"sinks":           sinks,
		"tables":          tables,
		"expiring_states": expiring,
		"in_time_order":   step.InTimeOrder,
		"visit_at_end":    step.VisitAtEnd,
		"visit_every":     step.VisitEvery.Microseconds(),
		"output_lag":      step.OutputLag.Microseconds(),
	}.pruned()
}
