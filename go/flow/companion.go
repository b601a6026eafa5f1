package flow

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"forebay/internal/graph"
	"forebay/internal/row"
	"forebay/internal/rpc"
	"forebay/internal/wire"
	"forebay/internal/yson"
)

const serviceName = "NYT.NFlow.NProto.NCompanion.CompanionService"

// A companion answers the worker's calls.
type companion struct {
	processors map[string]*processor
	// jobs holds the []wire.Stream of each job id.
	jobs sync.Map
}

func newCompanion(pipeline *Pipeline) *companion {
	c := &companion{processors: map[string]*processor{}}
	for _, computation := range pipeline.computations {
		if computation.step.Kind != graph.PlainSource {
			c.processors[computation.step.ID] = newProcessor(computation)
		}
	}
	return c
}

func (c *companion) server() *http.Server {
	method := func(answer func(context.Context, *wire.Request, []byte) []byte) rpc.Method {
		return func(ctx context.Context, data, out []byte) ([]byte, error) {
			request, err := wire.ReadRequest(data)
			if err != nil {
				return nil, err
			}
			return answer(ctx, request, out), nil
		}
	}
	return rpc.NewServer(serviceName, map[string]rpc.Method{
		"CompanionInfo": c.info,
		"PutJob":        method(c.putJob),
		"RemoveJob":     method(c.removeJob),
		"ProcessBatch":  method(c.processBatch),
	})
}

func (c *companion) info(_ context.Context, _, out []byte) ([]byte, error) {
	computations := map[string]map[string]string{}
	for id, processor := range c.processors {
		if computations[id] = map[string]string{"computation_type": "Source"}; processor.step.Kind == graph.Transform {
			computations[id]["computation_type"] = "Transform"
		}
	}
	payload, err := yson.Append(nil, map[string]any{"computations": computations})
	return wire.AppendInfo(out, payload), err
}

func (c *companion) putJob(_ context.Context, request *wire.Request, out []byte) []byte {
	c.jobs.Store(strings.Clone(request.Job), request.JobStreams)
	return wire.AppendJobPut(out, request)
}

func (c *companion) removeJob(_ context.Context, request *wire.Request, out []byte) []byte {
	c.jobs.Delete(request.Job)
	return wire.AppendJobRemoved(out, request)
}

func (c *companion) processBatch(ctx context.Context, request *wire.Request, out []byte) []byte {
	if request.HasJobInfo {
		c.jobs.Store(strings.Clone(request.Job), request.JobStreams)
	}
	streams, known := c.jobs.Load(request.Job)
	if !known {
		return wire.AppendJobNotFound(out, request)
	}
	if len(request.Streams) == 0 {
		request.Streams = streams.([]wire.Stream)
	}
	processor := c.processors[request.Computation]
	if err := agree(processor, request); err != nil {
		err = fmt.Errorf("%w. The program must describe the same pipeline each time that it starts", err)
		return wire.AppendFailure(out, request, &wire.Failure{Err: err, Fatal: true})
	}
	result, failure := processor.process(ctx, request)
	if failure != nil {
		return wire.AppendFailure(out, request, failure)
	}
	return wire.AppendResult(out, request, result)
}

// agree guards against a program that was rebuilt under its worker. Rows go by position, so
// columns that had moved would be mixed up in silence.
func agree(p *processor, request *wire.Request) error {
	if p == nil {
		return fmt.Errorf("there is no computation %q", request.Computation)
	}
	for _, stream := range slices.Concat(p.step.Inputs, p.step.Outputs) {
		for _, sent := range request.Streams {
			if sent.Name == stream.ID && !sameColumns(sent.Schema, stream.Schema) {
				return fmt.Errorf("the worker has other columns for stream %q", stream.ID)
			}
		}
	}
	for _, table := range p.step.Tables {
		for _, sent := range slices.Concat(request.External, request.Joined) {
			if sent.Name == table.Name && !sameColumns(sent.Schema, table.Schema) {
				return fmt.Errorf("the worker has other columns for state %q", table.Name)
			}
		}
	}
	return nil
}

func sameColumns(sent []byte, schema row.Schema) bool {
	var columns []row.Column
	return yson.Unmarshal(sent, &columns) == nil &&
		slices.EqualFunc(columns, schema.Columns(), func(a, b row.Column) bool { return a.Name == b.Name })
}
