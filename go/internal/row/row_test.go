package row

import (
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"forebay/internal/assert"
)

func encode[T any](t *testing.T, value T) Row {
	t.Helper()
	schema := SchemaOf(reflect.TypeFor[T]())
	assert.NoError(t, schema.Err())
	data, err := New(schema, nil).AppendWith(nil, &value)
	assert.NoError(t, err)
	return New(schema, data)
}

type wide struct {
	Uint   uint64
	Text   string
	Int    int32
	Double float64
	Bool   bool
	Null   *string
	Time   time.Time
	Bytes  []byte
	List   []int
}

func TestEncodingIsFlows(t *testing.T) {
	value := wide{7, "a", -2, 1.5, true, nil, TimeAt(-1), []byte{0xff}, []int{1}}
	r := encode(t, value)
	assert.Equal(t, string(r.Data()), "\x00\x09"+"\x00\x04\x07"+"\x01\x10\x01a"+"\x02\x03\x03"+
		"\x03\x05\x00\x00\x00\x00\x00\x00\xf8\x3f"+"\x04\x06\x01"+"\x05\x02"+"\x06\x03\x01"+"\x07\x10\x01\xff"+"\x08\x11\x05[\x02\x02;]")
	back := wide{Null: new(string)}
	assert.NoError(t, r.Decode(&back))
	assert.Equal(t, back, value)
}

func TestColumnsFollowTheFields(t *testing.T) {
	assert.Equal(t, SchemaOf(reflect.TypeFor[wide]()).Columns(), []Column{
		{"Uint", Uint64, true}, {"Text", Text, true}, {"Int", Int64, true}, {"Double", Double, true}, {"Bool", Boolean, true},
		{"Null", Text, false}, {"Time", Time, true}, {"Bytes", Bytes, false}, {"List", Any, false},
	})
}

func TestEmptyIsNotNull(t *testing.T) {
	value := wide{Null: new(string), Time: TimeAt(0), Bytes: []byte{}, List: []int{}}
	var back wide
	assert.NoError(t, encode(t, value).Decode(&back))
	assert.Equal(t, back, value)
}

func TestManyColumnsKeepTheirPlaces(t *testing.T) {
	columns, values := make([]Column, 200), map[string]any{}
	for i := range columns {
		columns[i] = Column{Name: string(rune('A' + i)), Type: Int64}
		values[columns[i].Name] = int64(i)
	}
	r, err := New(NewSchema(columns), nil).With(values)
	assert.NoError(t, err)
	for name, want := range values {
		got, err := r.Get(name)
		assert.NoError(t, err)
		assert.Equal(t, got, want)
	}
}

func TestNumbersAreNeverCutToFit(t *testing.T) {
	r := encode(t, struct {
		Negative int64
		Huge     uint64
		Vast     float64
	}{-200, math.MaxUint64, 1e300})
	assert.Fails(t, r.Decode(&struct{ Negative int8 }{}), `column "Negative": -200 does not fit a Go int8`)
	assert.Fails(t, r.Decode(&struct{ Negative uint64 }{}), "-200 does not fit")
	assert.Fails(t, r.Decode(&struct{ Huge int64 }{}), "18446744073709551615 does not fit")
	assert.Fails(t, r.Decode(&struct{ Vast float32 }{}), "does not fit")
	assert.Fails(t, r.Decode(&struct{ Vast int64 }{}), "does not fit its type, double")
}

func TestBadValuesNameTheirColumn(t *testing.T) {
	r := encode(t, wide{})
	for _, c := range []struct {
		column string
		value  any
		want   string
	}{
		{"Uint", -1, "-1 does not fit"},
		{"Int", uint64(math.MaxUint64), "does not fit"},
		{"Int", "1", "a Go string does not fit"},
		{"Text", "\xff", "not UTF-8"},
		{"Text", nil, "required"},
		{"Time", time.Unix(1<<60, 0), "out of range"},
		{"List", make(chan int), "cannot hold"},
		{"Typo", 1, `among ["Uint" "Text"`},
	} {
		_, err := r.With(map[string]any{c.column: c.value})
		assert.Fails(t, err, c.column, c.want)
	}
}

func TestAnUnknownColumnIsAMismatchAndAnUnfitValueIsNot(t *testing.T) {
	r := encode(t, wide{})
	_, set := r.With(map[string]any{"Typo": 1})
	_, got := r.Get("Typo")
	_, unfit := r.With(map[string]any{"Uint": -1})
	isMismatch := func(err error) bool { return errors.As(err, new(MismatchError)) }
	assert.Equal(t, []bool{isMismatch(set), isMismatch(got), isMismatch(unfit)}, []bool{true, true, false})
}

func TestOnlyPointersToFittingStructsConvert(t *testing.T) {
	r := encode(t, wide{})
	for _, value := range []any{nil, wide{}, (*wide)(nil), new(int), &struct{ Typo int }{}} {
		if _, ok := r.Decode(value).(MismatchError); !ok {
			t.Errorf("%#v is not a mismatch", value)
		}
	}
}

func TestEveryTruncatedRowIsDamaged(t *testing.T) {
	r := encode(t, wide{Text: "text", List: []int{1}})
	for n := 1; n < len(r.Data()); n++ {
		assert.Is(t, New(r.Schema(), r.Data()[:n]).Decode(new(wide)), errDamaged)
	}
}

func FuzzWhatIsDecodedEncodesAlike(f *testing.F) {
	f.Add([]byte("\x00\x02\x00\x04\x07\x01\x10\x01a"))
	schema := SchemaOf(reflect.TypeFor[wide]())
	f.Fuzz(func(t *testing.T, data []byte) {
		var value, back wide
		if New(schema, data).Decode(&value) != nil || math.IsNaN(value.Double) {
			return
		}
		if again, err := New(schema, nil).AppendWith(nil, &value); err == nil {
			assert.NoError(t, New(schema, again).Decode(&back))
			assert.Equal(t, back, value)
		}
	})
}

func TestANestedFieldMayBeMissingOnlyIfItIsOptional(t *testing.T) {
	type line struct {
		Cents int64 `yson:"cents"`
		Note  *string
	}
	var bill struct{ Lines []line }
	given := func(name string) Row {
		return encode(t, struct{ Lines []map[string]int64 }{[]map[string]int64{{name: 5}}})
	}
	assert.NoError(t, given("cents").Decode(&bill))
	assert.Equal(t, bill.Lines, []line{{Cents: 5}})
	assert.Fails(t, given("Cents").Decode(&bill), `"cents" is missing`)
}

func TestAStructThatLacksARequiredColumnIsAMismatch(t *testing.T) {
	_, err := New(SchemaOf(reflect.TypeFor[wide]()), nil).AppendWith(nil, &struct{ Text string }{})
	if _, ok := err.(MismatchError); !ok {
		t.Errorf("got %v", err)
	}
}
