package flow

import (
	"context"
	"flag"
	"strings"
	"testing"
	"time"

	"forebay/internal/assert"
	"forebay/internal/yson"
)

type reading struct {
	At    time.Time `yson:"at"`
	Meter string    `yson:"meter"`
	Value *float64  `yson:"value"`
}

type idle struct{}

func (idle) OnMessage(context.Context, Runtime, ExtendedMessage, OutputCollector) error { return nil }
func (idle) OnTimer(context.Context, Runtime, Timer, OutputCollector) error             { return nil }
func (idle) OnVisit(context.Context, Runtime, Visit, OutputCollector) error             { return nil }

func readings(id string) Stream { return NewYSONStream[reading](id) }

func TestSpecIsAsTheProtocolPageSays(t *testing.T) {
	var p Pipeline
	table := Table{"x.db", "sums", NewSchema(Column{"sum", TypeDouble, true})}
	p.Add(
		NewSource(readings("a")).TimeColumn("at").Delay(0),
		NewRowSourceComputation("parse", idle{}).From(readings("raw")).To(readings("b")).
			Place("old.csv").Delay(time.Second).IdleAfter(time.Minute).State("line"),
		NewRowComputation("sum", idle{}).From(readings("a"), readings("b")).To(readings("c")).KeyBy("meter").
			InTimeOrder().OutputLag(time.Millisecond).State("x").ExpiringState("y").Timers("t").ClockTimers("u").
			VisitAtEnd().VisitEvery(2*time.Second).ExternalState("/o", table).JoinedExternalState("/j", table, 0),
	)
	p.Write("results", readings("c"))
	p.WriteTo("copy", readings("a"), "elsewhere")
	g, err := p.check()
	assert.NoError(t, err)
	spec, err := g.Spec("/bin/job", []string{"--x", `a "b"`})
	assert.NoError(t, err)

	expand := strings.NewReplacer(
		"STREAM", `{schema=[{name=at;type=timestamp64;required=%true};{name=meter;type=utf8;required=%true};{name=value;type=double;required=%false}]}`,
		"TABLE", `database="x.db"; table=sums; schema=[{name=sum;type=double;required=%false}]`,
		"COMPANION", `required_resource_ids={companion={}}; computation_class_name="NYT::NFlow::NCompanion::`,
	)
	var got, want any
	assert.NoError(t, yson.Unmarshal(spec, &got))
	assert.NoError(t, yson.Unmarshal([]byte(expand.Replace(`{spec={
		resources={companion={resource_class_name="NYT::NFlow::NCompanion::TCompanionManager";
			parameters={entrypoint={executable="/bin/job"; args=["--x";"a \"b\""]}}}};
		streams={a=STREAM; b=STREAM; c=STREAM; raw=STREAM};
		computations={
			a={computation_class_name="NYT::NFlow::TSwiftPassthroughOrderedSourceComputation"; output_stream_ids=[a];
				forebay={source={stream=a; time_column=at; delay=0}; sinks={copy={stream=a; place=elsewhere}}}};
			parse={COMPANIONTTransformOrderedSourceCompanionComputation"; output_stream_ids=[b]; parameters={internal_states=[line]};
				forebay={source={stream=raw; place="old.csv"; delay=1000000; idle_after=60000000}}};
			sum={COMPANIONTTransformCompanionComputation"; input_stream_ids=[a;b]; output_stream_ids=[c];
				group_by_schema=[{name=meter;type=utf8;required=%true}]; parameters={internal_states=[x;y]};
				timer_streams={t={time_type=event_time}; u={time_type=current_time}};
				forebay={in_time_order=%true; output_lag=1000; expiring_states=[y]; visit_at_end=%true; visit_every=2000000;
					tables={"/o"={TABLE}; "/j"={TABLE; fresh_for=0}}; sinks={results={stream=c}}}}}}}`)), &want))
	assert.Equal(t, got, want)
}

func TestMistakesInAPipelineAreNamed(t *testing.T) {
	in := readings("in")
	step := func() *Computation { return NewRowComputation("step", idle{}).From(in) }
	source := func() *Computation {
		return NewRowSourceComputation("step", idle{}).From(readings("raw")).To(readings("out"))
	}
	plain := func() *Computation { return NewSource(readings("other")) }
	messagesOnly := RowFunc(idle{}.OnMessage)
	numbered := Stream{"in2", NewSchema(Column{"meter", TypeInt64, true})}
	for want, c := range map[string]*Computation{
		`computation "step": its function is nil`:             NewRowComputation("step", nil).From(in),
		"it has no input stream":                              NewRowComputation("step", idle{}),
		"has no OnTimer":                                      NewRowComputation("step", messagesOnly).From(in).Timers("t"),
		"has no OnVisit":                                      NewRowComputation("step", messagesOnly).From(in).VisitAtEnd(),
		`the step name "a b" must consist of`:                 NewRowComputation("a b", idle{}).From(in),
		`the step name "in" is used twice`:                    NewRowComputation("in", idle{}).From(in),
		`no column "metre" among ["at" "meter" "value"]`:      step().KeyBy("metre"),
		`"value" is of type double, which cannot be in a key`: step().KeyBy("value"),
		`"meter" is utf8 in stream "in", but int64 in "in2"`:  step().From(numbered).KeyBy("meter"),
		`no computation has the output stream "lost"`:         step().From(readings("lost")),
		`the produced stream name "in" is used twice`:         step().To(in),
		`stream "in" is declared with two different schemas`:  NewRowComputation("step", idle{}).From(Stream{"in", numbered.Schema}),
		`stream "bad": int is not a struct`:                   step().To(NewYSONStream[int]("bad")),
		`stream "bad" has no columns`:                         step().To(Stream{ID: "bad"}),
		`column "x" has the unknown type "int"`:               step().To(Stream{"bad", NewSchema(Column{Name: "x", Type: "int"})}),
		`the state name "x" is used twice`:                    step().State("x").ExpiringState("x"),
		`invalid state name "/x"`:                             step().State("/x"),
		`invalid state name "x"`:                              step().ExternalState("x", Table{"x.db", "x", numbered.Schema}),
		"needs a Database and a Name":                         step().ExternalState("/x", Table{}),
		"names a stream of both messages and timers":          step().Timers("in"),
		"Delay does not apply to a transform":                 step().Delay(0),
		"KeyBy does not apply to a source with a function":    source().KeyBy("meter"),
		"Timers does not apply to a source":                   source().Timers("t"),
		"a source reads one stream":                           source().From(readings("second")),
		"Delay is negative":                                   source().Delay(-1),
		"needs both TimeColumn and Delay":                     plain().TimeColumn("at"),
		`TimeColumn: "meter" must be a time.Time`:             plain().TimeColumn("meter").Delay(0),
		"IdleAfter is about event time":                       plain().IdleAfter(time.Second),
		"State does not apply to a source with no function":   plain().State("x"),
		`the step or source stream name "in" is used twice`:   NewRowSourceComputation("step", idle{}).From(in).To(readings("out")),
	} {
		var p Pipeline
		p.Add(NewSource(in), c)
		_, err := p.check()
		assert.Fails(t, err, want)
	}
}

func TestMistakesInSinksAreNamed(t *testing.T) {
	for want, describe := range map[string]func(*Pipeline){
		`sink "results": no computation has the output stream "lost"`: func(p *Pipeline) { p.Write("results", readings("lost")) },
		`the step name "in" is used twice`:                            func(p *Pipeline) { p.Write("in", readings("in")) },
		"its place is empty":                                          func(p *Pipeline) { p.WriteTo("results", readings("in"), "") },
		"the pipeline has no source":                                  func(p *Pipeline) { *p = Pipeline{} },
	} {
		var p Pipeline
		p.Add(NewSource(readings("in")))
		describe(&p)
		_, err := p.check()
		assert.Fails(t, err, want)
	}
}

func TestFlagsAreDividedBetweenJobAndWorker(t *testing.T) {
	own := flag.NewFlagSet("job", flag.ContinueOnError)
	own.Bool("loud", false, "")
	own.String("name", "", "")
	line := divide(strings.Fields("--loud --input - -name --state -workers=2 --missing --loud --loud=false stray -h --delay"), own)
	assert.Equal(t, line, commandLine{
		own:      strings.Fields("--loud -name --state --loud=false stray"),
		standard: strings.Fields("--input - --workers=2 --missing --loud --delay"),
		help:     true, hasInput: true,
	})
}
