package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"forebay/flowtest"
	"forebay/internal/assert"
)

func TestTheManualShowsThisCode(t *testing.T) {
	var code string
	for _, name := range []string{"steps.go", "spending/main.go", "spending/main_test.go"} {
		file, err := os.ReadFile(name)
		assert.NoError(t, err)
		code += string(file)
	}
	for _, name := range []string{"tutorial.md", "go.md"} {
		page, err := os.ReadFile("../../../docs/" + name)
		assert.NoError(t, err)
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no code", name)
		}
		for _, block := range blocks {
			if !strings.Contains(code, block[1]) {
				t.Errorf("this is in %s, but not in the code:\n%s", name, block[1])
			}
		}
	}
}

func at(minute int) time.Time { return time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC) }

func event(minute int, user string, amount int) flowtest.Row {
	return flowtest.Row{"id": minute, "time": at(minute), "user": user, "amount": amount}
}

func TestPaidWithholdsFreeEventsButDatesThem(t *testing.T) {
	h := flowtest.New(t, Paid)
	r := h.Process(h.Message("records", event(1, "ada", 5)), h.Message("records", event(2, "ada", 0)))
	assert.Equal(t, r.Distribute(), []bool{true, false})
	assert.Equal(t, r.Messages()[1].EventTime, at(2))
}

func TestDedupePassesAnEventOnceInTenMinutes(t *testing.T) {
	h := flowtest.New(t, Dedupe)
	for minute, passes := range []int{0: 1, 10: 1, 20: 1} {
		assert.Equal(t, len(h.Process(h.MessageAt(at(minute), "events", event(minute, "ada", 1))).Rows()), passes)
	}
}

func TestSilenceCountsFromTheLastEvent(t *testing.T) {
	h := flowtest.New(t, Silence)
	h.Process(h.MessageAt(at(20), "events", event(20, "ada", 1)), h.MessageAt(at(0), "events", event(0, "ada", 1)))
	assert.Equal(t, len(h.SetWatermark(at(49)).Rows()), 0)
	assert.Equal(t, h.SetWatermark(at(50)).Rows(), []flowtest.Row{{"user": "ada"}})
}

func TestChargeFollowsThePlan(t *testing.T) {
	h := flowtest.New(t, Charge)
	ann, bob := h.Key(flowtest.Row{"user": "ann"}), h.Key(flowtest.Row{"user": "bob"})
	h.PutExternalState("/plans", ann, flowtest.Row{"cents_per_call": 3})
	h.Process(h.Message("events", event(0, "ann", 1)), h.Message("events", event(1, "bob", 1)), h.Message("events", event(2, "ann", 1)))
	assert.Equal(t, h.ExternalState("/bills", ann), flowtest.Row{"cents": int64(6)})
	assert.Equal(t, h.ExternalState("/bills", bob), flowtest.Row{"cents": int64(10)})
}
