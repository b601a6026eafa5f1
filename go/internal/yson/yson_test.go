package yson

import (
	"bytes"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"forebay/internal/assert"
)

func roundTrip[T any](t *testing.T, value T) (back T) {
	t.Helper()
	data, err := Append(nil, &value)
	assert.NoError(t, err)
	assert.NoError(t, Unmarshal(data, &back))
	return back
}

func TestBinaryFormIsYTsauruss(t *testing.T) {
	data, err := Append(nil, map[string]any{"n": -3, "u": uint(300), "f": 1.5, "l": []any{true, false, nil, "é"}})
	assert.NoError(t, err)
	assert.Equal(t, string(data), "{\x01\x02f=\x03\x00\x00\x00\x00\x00\x00\xf8\x3f;\x01\x02l=[\x05;\x04;#;\x01\x04é;];"+
		"\x01\x02n=\x02\x05;\x01\x02u=\x06\xac\x02;}")
}

func TestTextFormsAreRead(t *testing.T) {
	var got any
	text := ` <a=1> { n = -3; "u"=18446744073709551615u; f=[1.5;1e3;2.;%-inf]; s="\xC3\xA9\n\"\1\101\\";
		b=%true; bare=a-b.c; l=[<x=[]>#;{};]; } `
	assert.NoError(t, Unmarshal([]byte(text), &got))
	assert.Equal[any](t, got, map[string]any{
		"n": int64(-3), "u": uint64(math.MaxUint64), "f": []any{1.5, 1e3, 2.0, math.Inf(-1)}, "s": "é\n\"\x01A\\",
		"b": true, "bare": "a-b.c", "l": []any{nil, map[string]any{}},
	})
}

type inner struct {
	Flag bool `yson:"flag"`
}

type everything struct {
	inner
	Small   int8
	Large   uint64
	Ratio   float32
	Text    string `yson:"text,omitempty"`
	Bytes   []byte
	Pair    [2]int16
	Maybe   *int64
	Lists   [][]string
	ByName  map[string]inner
	ByInt   map[int32]float64
	ByUint  map[uint64]*inner
	Scratch int `yson:"-"`
}

func TestRandomValuesComeBackEqual(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for range 200 {
		value := everything{inner: inner{random.Intn(2) == 0}}
		for v, i := reflect.ValueOf(&value).Elem(), 1; i < v.NumField()-1; i++ {
			field, _ := quick.Value(v.Field(i).Type(), random)
			v.Field(i).Set(field)
		}
		assert.Equal(t, roundTrip(t, value), value)
	}
	assert.Equal(t, roundTrip(t, everything{Scratch: 1}), everything{})
}

func TestTypesWithATextFormUseIt(t *testing.T) {
	type texts struct {
		At    time.Time
		Sum   *big.Int
		Hosts map[netip.Addr]time.Time
	}
	at := time.Date(1969, 7, 20, 20, 17, 40, 1, time.UTC)
	value := texts{at, new(big.Int).Lsh(big.NewInt(1), 99), map[netip.Addr]time.Time{netip.IPv6Loopback(): at}}
	assert.Equal(t, roundTrip(t, value), value)
}

func TestFieldsMayBeAddedAndRemoved(t *testing.T) {
	got := struct{ Kept, Added int }{Added: 9}
	assert.NoError(t, Unmarshal([]byte(`{Removed={deep=[1;2]};Kept=4}`), &got))
	assert.Equal(t, got, struct{ Kept, Added int }{4, 0})
}

func TestEqualMapsGiveEqualBytes(t *testing.T) {
	value := map[int]int{}
	for i := range 100 {
		value[i] = i
	}
	first, _ := Append(nil, value)
	second, _ := Append(nil, value)
	assert.Equal(t, first, second)
}

func TestTypesThatWouldLoseDataAreRefused(t *testing.T) {
	type stamped struct {
		time.Time
		Count int
	}
	type twice struct {
		inner
		Other bool `yson:"flag"`
	}
	assert.Fails(t, Check(reflect.TypeFor[struct{ count int }]()), "count is not exported")
	assert.Fails(t, Check(reflect.TypeFor[stamped]()), "not exported")
	assert.Fails(t, Check(reflect.TypeFor[twice]()), `two fields named "flag"`)
	assert.Fails(t, Check(reflect.TypeFor[struct{ C chan int }]()), `field "C"`, "chan int")
	assert.Fails(t, Check(reflect.TypeFor[map[float64]int]()), "neither text nor integers")
	assert.Fails(t, Check(reflect.TypeFor[error]()), "cannot hold")
}

func TestValuesThatDoNotFitAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{Small=128}`:                  `field "Small": 128 does not fit a Go int8`,
		`{Large=-1}`:                   "-1 does not fit",
		`{Maybe=9223372036854775808u}`: "9223372036854775808 does not fit",
		`{Small=1.5}`:                  "the fraction 1.5",
		`{Ratio=1e300}`:                "does not fit a Go float32",
		`{Small=#}`:                    "null does not fit",
		`{Pair=[1;2;3]}`:               "too long",
		`{ByInt={x=1}}`:                `field "x"`,
		`{Small=1 Large=2}`:            "in place of ;",
		`{Small}`:                      "KEY=VALUE",
		`{Small=1`:                     "ends too early",
		`{}{}`:                         "goes on",
	} {
		assert.Fails(t, Unmarshal([]byte(text), new(everything)), want)
	}
}

func TestEndlessNestingIsAnError(t *testing.T) {
	type ring struct{ Next *ring }
	loop := new(ring)
	loop.Next = loop
	_, err := Append(nil, loop)
	assert.Is(t, err, errTooDeep)
	for _, open := range []string{"[", "<a=", "<>"} {
		assert.Is(t, Unmarshal([]byte(strings.Repeat(open, 1e6)), new(any)), errTooDeep)
	}
}

func TestTextEscapesAnyString(t *testing.T) {
	value := map[string]any{"a\"b": []any{"\\\n\xff1é", true, int64(-1), uint64(1), nil}}
	text, err := Text(value)
	assert.NoError(t, err)
	var back any
	assert.NoError(t, Unmarshal(text, &back))
	assert.Equal[any](t, back, value)
}

func FuzzWhatIsReadCanBeWritten(f *testing.F) {
	f.Add([]byte(`<a=b>{Small=1;Lists=[["\x41"]];ByInt={"1"=%nan};Maybe=#}`))
	f.Add([]byte("[\x01\x02a;\x02\x05;\x06\x01;\x05]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = Unmarshal(data, new(everything))
		var value, again any
		if Unmarshal(data, &value) != nil || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > 100 {
			return
		}
		first, err := Append(nil, value)
		assert.NoError(t, err)
		assert.NoError(t, Unmarshal(first, &again))
		second, _ := Append(nil, again)
		assert.Equal(t, second, first)
	})
}

func TestMapKeysThatWouldMergeAreRefused(t *testing.T) {
	noon := time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
	_, err := Append(nil, &map[time.Time]int{noon: 1, noon.In(time.FixedZone("same", 0)): 2})
	assert.Fails(t, err, "two keys", "2025-01-01T12:00:00Z")
}
