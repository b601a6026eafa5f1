package flow

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	pack "google.golang.org/protobuf/testing/protopack"

	"forebay/internal/assert"
	"forebay/internal/row"
	"forebay/internal/wire"
	"forebay/internal/yson"
)

// pb encodes pairs of a field number and its value, with a library that the companion does not use.
func pb(fields ...any) string {
	var message pack.Message
	for i := 0; i < len(fields); i += 2 {
		switch number := pack.Number(fields[i].(int)); value := fields[i+1].(type) {
		case int:
			message = append(message, pack.Tag{Number: number, Type: pack.VarintType}, pack.Varint(value))
		case string:
			message = append(message, pack.Tag{Number: number, Type: pack.BytesType}, pack.String(value))
		}
	}
	return string(message.Marshal())
}

// A client calls a companion over a Unix socket.
type client struct {
	testing.TB
	http.Client
}

func connect(tb testing.TB, computations ...*Computation) *client {
	// The test's own folder may have too long a name for a socket.
	folder, err := os.MkdirTemp("", "flow")
	assert.NoError(tb, err)
	socket := filepath.Join(folder, "s")
	listener, err := net.Listen("unix", socket)
	assert.NoError(tb, err)
	server := newCompanion(&Pipeline{computations: computations}).server()
	go server.Serve(listener)
	tb.Cleanup(func() { server.Close(); os.RemoveAll(folder) })
	transport := &http.Transport{
		Protocols:   new(http.Protocols),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) },
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return &client{tb, http.Client{Transport: transport}}
}

func (c *client) try(method, request string) (reply, status string) {
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request))), request...)
	response, err := c.Post("http://localhost/"+serviceName+"/"+method, "application/grpc", bytes.NewReader(frame))
	assert.NoError(c, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	assert.NoError(c, err)
	if len(body) > 0 {
		assert.Equal(c, int(binary.BigEndian.Uint32(body[1:])), len(body)-5)
		reply = string(body[5:])
	}
	return reply, response.Header.Get("Grpc-Status") + response.Trailer.Get("Grpc-Status")
}

func (c *client) call(method, request string) string {
	reply, status := c.try(method, request)
	assert.Equal(c, status, "0")
	return reply
}

const textSchema = `<strict=%true>[{name=text;type=utf8;required=%true}]`

var (
	texts   = NewSchema(Column{"text", TypeText, true})
	guids   = pb(1, "request", 2, "job")
	metrics = pb(1, 0, 2, 0)
	jobInfo = pb(4, pb(1, "{}", 2, "{}", 3, pb(1, "in", 2, 7, 3, textSchema), 3, pb(1, "out", 2, 8, 3, textSchema)))
	head    = guids + pb(3, "step")
)

func textRow(text string) string {
	return string(binary.AppendUvarint([]byte("\x00\x01\x00\x10"), uint64(len(text)))) + text
}

func wireMessage(id, text string, micros int) string {
	return pb(6, pb(1, pb(1, id, 2, 0, 6, micros, 4, textRow(text), 5, 7), 2, textRow(text)))
}

func wireOutput(text string, micros int) string {
	return pb(1, pb(1, "", 2, 0, 4, textRow(text), 5, 8, 6, micros))
}

func succeeded(data string) string { return guids + pb(4, metrics, 5, 0, 3, data) }

func failed(fields ...any) string { return guids + pb(4, metrics, 5, 1, 100, pb(fields...)) }

type onAny func(Runtime, Input, OutputCollector) error

func (f onAny) OnMessage(_ context.Context, rt Runtime, in ExtendedMessage, out OutputCollector) error {
	return f(rt, in, out)
}

func (f onAny) OnTimer(_ context.Context, rt Runtime, in Timer, out OutputCollector) error {
	return f(rt, in, out)
}

func (f onAny) OnVisit(_ context.Context, rt Runtime, in Visit, out OutputCollector) error {
	return f(rt, in, out)
}

func transform(fn onAny) *Computation {
	return NewRowComputation("step", fn).From(Stream{"in", texts}).KeyBy("text").To(Stream{"out", texts})
}

func echo(_ Runtime, in Input, out OutputCollector) error {
	message := in.(ExtendedMessage).Message
	message.StreamID = "out"
	out.AddMessage(message)
	return nil
}

func TestCompanionNamesItsComputations(t *testing.T) {
	c := connect(t, transform(echo), NewRowSourceComputation("parse", idle{}), NewSource(Stream{"in", texts}))
	payload, _ := yson.Append(nil, map[string]any{"computations": map[string]map[string]string{
		"parse": {"computation_type": "Source"}, "step": {"computation_type": "Transform"},
	}})
	assert.Equal(t, c.call("CompanionInfo", ""), pb(1, string(payload), 2, 0))
}

func TestBatchNeedsItsJob(t *testing.T) {
	c, batch := connect(t, transform(echo)), head+wireMessage("m", "a", -1)
	notFound, done := guids+pb(4, metrics, 5, 2), succeeded(pb(1, wireOutput("a", -1)+pb(3, "m")))
	assert.Equal(t, c.call("ProcessBatch", batch), notFound)
	assert.Equal(t, c.call("PutJob", head+jobInfo), guids+pb(3, metrics, 4, 0))
	assert.Equal(t, c.call("ProcessBatch", batch), done)
	assert.Equal(t, c.call("RemoveJob", guids), guids+pb(3, 0))
	assert.Equal(t, c.call("ProcessBatch", batch), notFound)
	assert.Equal(t, c.call("ProcessBatch", batch+jobInfo), done)
}

func TestEveryExtensionCrossesTheWire(t *testing.T) {
	table := Table{"x.db", "x", texts}
	c := connect(t, transform(func(rt Runtime, in Input, out OutputCollector) error {
		raw, _ := OpenRawState(rt, "s", in)
		switch in := in.(type) {
		case ExtendedMessage:
			joined, _ := OpenJoinedExternalState(rt, "/j", in)
			owned, _ := OpenExternalState(rt, "/o", in)
			out.AddTimer(TimerRequest{Name: "n", TriggerTime: rt.Watermark()})
			out.CancelTimer(TimerRequest{TriggerTime: time.UnixMicro(6)})
			return errors.Join(raw.Set(append(raw.Or(nil), '+')), owned.Set(owned.Or(joined.Or(Payload{}))))
		case Timer:
			return errors.Join(raw.Set(fmt.Append(nil, in.StreamID, in.Name, in.TriggerTime.UnixMicro())), raw.ExpireAt(in.EventTime.Add(1000)))
		}
		return raw.Clear()
	}).ExpiringState("s").Timers("t").ExternalState("/o", table).JoinedExternalState("/j", table, 0))
	a, b, v := textRow("a"), textRow("b"), textRow("v")
	reply := c.call("ProcessBatch", head+jobInfo+wireMessage("m", "a", 1)+pb(
		7, pb(1, "t1", 2, 0, 3, 4, 4, "t", 5, b, 6, 3, 100, "n"),
		11, pb(1, "v1", 2, 0, 3, 4, 4, "", 5, v),
		8, pb(1, "s", 3, pb(1, a, 2, 0, 3, "old", 100, 2)),
		9, pb(1, "/o", 2, textSchema, 3, pb(1, a, 2, 0, 3, "\x00\x01\x00\x02")),
		12, pb(1, "/j", 2, textSchema, 3, pb(1, a, 2, 0, 3, textRow("found"))),
		10, pb(1, "in", 2, 9), 10, pb(1, "t", 2, -5),
	))
	assert.Equal(t, reply, succeeded(pb(
		1, pb(2, pb(1, -5, 3, "t", 100, "n"), 2, pb(1, 6, 3, "t", 101, 1), 3, "m"),
		2, pb(1, "s", 3, pb(1, a, 2, 0, 3, "old+", 100, 2), 3, pb(1, b, 2, 0, 3, "tn3", 100, 5), 3, pb(1, v, 2, 1)),
		3, pb(1, "/o", 2, textSchema, 3, pb(1, a, 2, 0, 3, textRow("found"))),
	)))
}

func TestUndistributedMessageStaysInItsParentsGroup(t *testing.T) {
	c := connect(t, NewRowSourceComputation("step", onAny(func(rt Runtime, in Input, out OutputCollector) error {
		out.AddUndistributedMessage(Message{Meta{StreamID: "out"}, in.(ExtendedMessage).Payload})
		return echo(rt, in, out)
	})).From(Stream{"in", texts}).To(Stream{"out", texts}))
	assert.Equal(t, c.call("ProcessBatch", head+jobInfo+wireMessage("m", "a", 0)),
		succeeded(pb(1, wireOutput("a", 0)+wireOutput("a", 0)+pb(3, "m", 4, 0, 4, 1))))
}

func TestFailureBlamesOneInputUnlessTheJobIsAtFault(t *testing.T) {
	batch := head + jobInfo + wireMessage("m1", "a", 1) + wireMessage("m2", "b", 2) + wireMessage("m3", "c", 3)
	onSecond := func(fn onAny) *Computation {
		return transform(func(rt Runtime, in Input, out OutputCollector) error {
			if in.(ExtendedMessage).ID == "m2" {
				return fn(rt, in, out)
			}
			return echo(rt, in, out)
		})
	}
	reply := connect(t, onSecond(func(Runtime, Input, OutputCollector) error { return errors.New("bad \xff") })).call("ProcessBatch", batch)
	assert.Equal(t, reply, failed(1, "bad \uFFFD", 2, "m2", 3, 0))

	whole := BatchFunc(func(context.Context, Runtime, []ExtendedMessage, OutputCollector) error { return errors.New("bad") })
	reply = connect(t, NewBatchComputation("step", whole).From(Stream{"in", texts})).call("ProcessBatch", batch)
	assert.Equal(t, reply, failed(1, "bad", 3, 0))

	for _, mistake := range []onAny{
		func(rt Runtime, in Input, _ OutputCollector) error {
			_, err := OpenRawState(rt, "typo", in)
			return err
		},
		func(_ Runtime, in Input, _ OutputCollector) error {
			return in.(ExtendedMessage).ConvertTo(new(reading))
		},
		func(_ Runtime, _ Input, out OutputCollector) error {
			out.AddUndistributedMessage(Message{})
			return nil
		},
	} {
		assert.Contains(t, connect(t, onSecond(mistake)).call("ProcessBatch", batch), pb(2, "m2", 3, 1))
	}
}

func TestTableThatTheWorkerLeftOutIsNotRead(t *testing.T) {
	c := connect(t, transform(func(rt Runtime, in Input, _ OutputCollector) error {
		_, err := OpenJoinedExternalState(rt, "/j", in)
		return fmt.Errorf("%t", errors.Is(err, ErrStateNotRead))
	}).JoinedExternalState("/j", Table{"x.db", "x", texts}, 0))
	assert.Equal(t, c.call("ProcessBatch", head+jobInfo+wireMessage("m", "a", 0)), failed(1, "true", 2, "m", 3, 0))
}

func TestWorkerWithAnotherPipelineIsRefused(t *testing.T) {
	c := connect(t, transform(echo))
	for want, request := range map[string]string{
		`there is no computation "other"`: guids + pb(3, "other") + jobInfo,
		`other columns for stream "in"`:   head + jobInfo + pb(5, pb(1, "in", 2, 7, 3, "[{name=word}]")),
		`does not know stream "out"`:      head + jobInfo + pb(5, pb(1, "in", 2, 7, 3, textSchema)),
		"stream 8, which is not an input": head + jobInfo + pb(6, pb(1, pb(5, 8))),
	} {
		assert.Contains(t, c.call("ProcessBatch", request), want, pb(5, 1))
	}
}

func TestBadCallsGetAGRPCStatus(t *testing.T) {
	c := connect(t, transform(echo))
	_, unknown := c.try("GetJfr", "")
	_, damaged := c.try("ProcessBatch", head+"\x32\x7f")
	assert.Equal(t, []string{unknown, damaged}, []string{"12", "13"})
}

func TestLargeBatchesAtOnceDoNotMix(t *testing.T) {
	c := connect(t, transform(echo))
	var calls sync.WaitGroup
	for i, size := range []int{100, 127, 128, 20_000, 6 << 20, 1 << 20} {
		calls.Add(1)
		go func() {
			defer calls.Done()
			text := strings.Repeat(fmt.Sprint(i), size)
			if c.call("ProcessBatch", head+jobInfo+wireMessage("m", text, i)) != succeeded(pb(1, wireOutput(text, i)+pb(3, "m"))) {
				t.Errorf("the reply of %d bytes is wrong", size)
			}
		}()
	}
	calls.Wait()
}

func FuzzEveryRequestIsAnswered(f *testing.F) {
	f.Add([]byte(wireMessage("m", "a", 1) + pb(8, pb(1, "s", 3, pb(1, textRow("a"), 3, "1", 100, 5)), 7, pb(1, "t"))))
	c := newCompanion(&Pipeline{computations: []*Computation{transform(func(rt Runtime, in Input, out OutputCollector) error {
		state, err := OpenYSONState[int](rt, "s", in)
		if err != nil {
			return err
		}
		*state.Value()++
		return echo(rt, in, out)
	}).ExpiringState("s").ExternalState("/o", Table{"x.db", "x", texts})}})
	f.Fuzz(func(t *testing.T, rest []byte) {
		if request, err := wire.ReadRequest(append([]byte(head+jobInfo), rest...)); err == nil {
			assert.Contains(t, string(c.processBatch(t.Context(), request, nil)), pb(1, request.ID, 2, request.Job))
		}
	})
}

// BenchmarkTotals is the companion's work in examples/totals, for users that all have state. It
// includes both ends of the socket.
func BenchmarkTotals(b *testing.B) {
	type event struct {
		ID     int64
		Time   time.Time
		User   string
		Item   *string
		Amount int64
	}
	type total struct {
		Count uint64 `yson:"count"`
		Sum   int64  `yson:"sum"`
	}
	const size = 2000
	events := NewYSONStream[event]("in")
	c := connect(b, NewRowComputation("step", RowFunc(func(_ context.Context, rt Runtime, msg ExtendedMessage, _ OutputCollector) error {
		var input struct{ Amount int64 }
		state, err := OpenYSONState[total](rt, "total", msg)
		if err == nil {
			err = msg.ConvertTo(&input)
			*state.Value() = total{state.Value().Count + 1, state.Value().Sum + input.Amount}
		}
		return err
	})).From(events).KeyBy("User").State("total"))

	var messages, items strings.Builder
	stored, _ := yson.Append(nil, total{10, 5000})
	for i := range size {
		user := fmt.Sprint("user", 100000+i)
		payload, err := NewPayloadBuilder(events.Schema).Set("ID", i).Set("Time", time.Unix(1e9, 0)).Set("User", user).Set("Item", "tea").Set("Amount", i).Finish()
		assert.NoError(b, err)
		messages.WriteString(pb(6, pb(1, pb(1, fmt.Sprintf("%024d", i), 2, 0, 6, int(1e15), 4, string(row.Row(payload).Data()), 5, 7), 2, textRow(user))))
		items.WriteString(pb(3, pb(1, textRow(user), 2, 0, 3, string(stored))))
	}
	schema := "[{name=ID};{name=Time};{name=User};{name=Item};{name=Amount}]"
	request := head + pb(4, pb(3, pb(1, "in", 2, 7, 3, schema))) + messages.String() + pb(8, pb(1, "total")+items.String())
	if reply := c.call("ProcessBatch", request); strings.Count(reply, "count") != size {
		b.Fatalf("%.200q", reply)
	}
	b.ReportAllocs()
	for b.Loop() {
		c.call("ProcessBatch", request)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/message")
}
