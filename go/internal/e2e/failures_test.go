package e2e_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"forebay/internal/assert"
)

// picky returns a job whose handler gets these items, by the index of their events.
func picky(t *testing.T, items map[int]string) (*job, []event) {
	events := randomEvents(500, 3, time.Second)
	for i, item := range items {
		events[i].Item = item
	}
	return goJob(t, "jobs", "--job", "picky", "--input", eventFile(t, events)).stored(), events
}

func TestFailedCallStopsTheJobAndThenIsDivertedAlone(t *testing.T) {
	items := map[int]string{100: "error", 101: "panic", 499: "error"}
	j, events := picky(t, items)
	assert.Contains(t, j.start("--workers", "1").expect(t, 1).stderr.String(), "events.jsonl:101", "picky", "a bad item")

	j.finish("--on-error", "divert")
	var want []note
	counts := map[string]int64{}
	for i, e := range events {
		if items[i] == "" {
			counts[e.User]++
			want = append(want, note{e.ID, counts[e.User]})
		}
	}
	sameSet(t, parsed[note](t, j.lines("results")), want)
	assert.Equal(t, len(j.lines("rejected")), 3)
	assert.Contains(t, strings.Join(j.lines("rejected"), ""), "a bad item", "panic at ", "a worse item")
}

func TestFailedBatchNamesItsCulpritAndKeyColumnsGoByName(t *testing.T) {
	events := []event{{1, 0, "ada", "tea", 1}, {2, 0, "bo", "jam", 2}, {3, 0, "cy", "egg", 3}, {4, 0, "di", "ham", -1}}
	j := goJob(t, "jobs", "--job", "pairs", "--input", eventFile(t, events)).stored()
	j.sql(`CREATE TABLE pairs (user TEXT, item TEXT, amount BIGINT, PRIMARY KEY (item, user))`)
	assert.Contains(t, j.start("--workers", "1").expect(t, 1).stderr.String(), "events.jsonl:4", "a negative amount")
	j.finish("--on-error", "divert")
	sameSet(t, j.sql("SELECT user, item, amount FROM pairs"), []string{"ada|tea|1", "bo|jam|2", "cy|egg|3"})
}

func TestMistakeInTheJobIsNeverDiverted(t *testing.T) {
	j, _ := picky(t, map[int]string{7: "mistake"})
	assert.Contains(t, j.start("--on-error", "divert").expect(t, 1).stderr.String(), `unknown state "typo"`, `["count"]`)
	assert.Equal(t, j.lines("rejected"), nil)
}

func TestCompanionThatAlwaysExitsStopsTheJob(t *testing.T) {
	j, _ := picky(t, map[int]string{7: "exit"})
	assert.Contains(t, j.start().expect(t, 1).stderr.String(), "companion")
}

func TestWhatAHandlerPrintsStaysOutOfTheResults(t *testing.T) {
	r := goJob(t, "jobs", "--job", "picky", "--input", eventFile(t, []event{{1, 0, "a", "print", 1}})).finish()
	assert.Equal(t, r.stdout.String(), `{"id":1,"count":1}`+"\n")
	assert.Contains(t, r.stderr.String(), "a handler printed this")
}

func TestRecordThatDoesNotFitItsStructNamesItsPlace(t *testing.T) {
	j := goJob(t, "balances", "--input", eventFile(t, []event{{1, 0, "a", "", 1}}))
	assert.Contains(t, j.start().expect(t, 1).stderr.String(), "events.jsonl:1", "account")
}

func TestWrongFlagsAndPipelinesEndWithStatus2(t *testing.T) {
	for want, args := range map[string][]string{
		`there is no job "none"`: {"--job", "none"},
		`unexpected argument`:    {"--job", "picky", "stray"},
		"--typo":                 {"--job", "picky", "--typo", "1"},
		"--input":                {"--job", "picky"},
	} {
		assert.Contains(t, goJob(t, "jobs", args...).start().expect(t, 2).stderr.String(), want)
	}
}

func TestHelpListsBothKindsOfFlag(t *testing.T) {
	help := goJob(t, "totals", "--help").finish().stdout.String()
	assert.Contains(t, help, "Counts each user", "Usage: totals [OPTIONS]", "-every-event", "--commit-every", "--companion-timeout")
	assert.Equal(t, strings.Contains(help, "SPEC") || strings.Contains(help, "--mapping"), false)
}

func TestMissingWorkerComesWithAdvice(t *testing.T) {
	command := exec.Command(filepath.Join(built, "totals"))
	command.Env = []string{"PATH=" + t.TempDir()}
	out, _ := command.CombinedOutput()
	assert.Equal(t, command.ProcessState.ExitCode(), 1)
	assert.Contains(t, string(out), "not on PATH", "cargo install")
}
