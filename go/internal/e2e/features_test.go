package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"forebay/internal/assert"
)

type note struct{ ID, Count int64 }

func TestJobWithoutEventTimeKeepsBalances(t *testing.T) {
	j := goJob(t, "balances", "--input", "moves.csv").stored()
	assert.NoError(t, os.WriteFile(filepath.Join(j.folder, "moves.csv"), []byte("account,amount\nada,5\nbo,2\nada,-5\n"), 0o600))
	j.finish()
	assert.Equal(t, strings.Join(j.lines("results"), ""), `{"account":"ada","balance":0}
{"account":"ada","balance":5}
{"account":"bo","balance":2}
`)
}

func TestExpiringStateDedupesAsRustDoesDespiteKills(t *testing.T) {
	input := eventFile(t, randomEvents(30_000, 60, 7*time.Second))
	rust, ours := rustJob(t, "dedupe", "--input", input).stored(), goJob(t, "jobs", "--job", "dedupe", "--input", input).stored()
	rust.finish()
	ours.finishDespiteKills()
	sameSet(t, parsed[note](t, ours.lines("results")), parsed[note](t, rust.lines("results")))
}

func TestUndistributedMessageMovesTheWatermarkAndHasTheSameIDsEachRun(t *testing.T) {
	input := eventFile(t, []event{{1, 1_000, "a", "", 5}, {2, 60_000, "b", "", 0}, {3, 2_000, "c", "", 5}, {4, 59_000, "d", "", 5}})
	var late [][]string
	for _, workers := range []string{"1", "3"} {
		j := goJob(t, "jobs", "--job", "dedupe", "--input", input).stored()
		j.finish("--workers", workers)
		sameSet(t, parsed[note](t, j.lines("results")), []note{{ID: 1}, {ID: 4}})
		late = append(late, j.lines("late"))
	}
	assert.Equal(t, len(late[0]), 1)
	assert.Contains(t, late[0][0], `"id":"`, `"user":"c"`)
	assert.Equal(t, late[1], late[0])
}

func TestReplacedTimersInTimeOrderDespiteKills(t *testing.T) {
	events := randomEvents(20_000, 1_000, 5*time.Second)
	j := goJob(t, "jobs", "--job", "silence", "--input", eventFile(t, events)).stored()
	j.finishDespiteKills()

	type gone struct{ User string }
	var want []gone
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Time, b.Time)) })
	for i, e := range events {
		if i+1 == len(events) || events[i+1].User != e.User || events[i+1].Time-e.Time >= 30*60_000 {
			want = append(want, gone{e.User})
		}
	}
	sameSet(t, parsed[gone](t, j.lines("results")), want)
}

func TestSourceStateIsPerFileDespiteKills(t *testing.T) {
	events, folder := randomEvents(30_000, 10, time.Second), t.TempDir()
	var want []note
	for part := range slices.Chunk(events, 11_000) {
		writeEvents(t, folder, fmt.Sprint(len(want), ".jsonl"), part)
		for i, e := range part {
			want = append(want, note{e.ID, int64(i + 1)})
		}
	}
	j := goJob(t, "jobs", "--job", "number", "--input", folder).stored()
	j.finishDespiteKills()
	sameSet(t, parsed[note](t, j.lines("results")), want)
}

func (j *job) sql(statements string) []string {
	j.t.Helper()
	if _, err := exec.LookPath("sqlite3"); err != nil {
		skip(j.t, "install the sqlite3 program")
	}
	out, err := exec.Command("sqlite3", filepath.Join(j.folder, "billing.db"), statements).CombinedOutput()
	if err != nil {
		j.t.Fatalf("%v: %s", err, out)
	}
	return strings.Fields(string(out))
}

func TestTablesAreExactDespiteKills(t *testing.T) {
	events := randomEvents(30_000, 500, time.Second)
	j := goJob(t, "jobs", "--job", "charge", "--input", eventFile(t, events)).stored()
	j.sql(`CREATE TABLE bills (user TEXT PRIMARY KEY, remark TEXT, cents BIGINT); INSERT INTO bills VALUES ('üser1', 'theirs', 1000);
		CREATE TABLE plans (user TEXT PRIMARY KEY, cents_per_call BIGINT); INSERT INTO plans VALUES ('üser2', 3)`)
	j.finishDespiteKills()

	cents := map[string]int{"üser1": 1000}
	for _, e := range events {
		cents[e.User] += cmp.Or(map[string]int{"üser2": 3}[e.User], 10)
	}
	var want []string
	for user, sum := range cents {
		want = append(want, fmt.Sprintf("%s|%s|%d", user, map[string]string{"üser1": "theirs"}[user], sum))
	}
	sameSet(t, j.sql("SELECT * FROM bills"), want)
}

func TestPeriodicVisitsClearStateAndRows(t *testing.T) {
	input := eventFile(t, []event{{1, 1_000_000, "ann", "", 1}, {2, 2_000_000, "bob", "", 1}})
	j := goJob(t, "jobs", "--job", "sweep", "--input", input).stored()
	j.sql(`CREATE TABLE bills (user TEXT PRIMARY KEY, cents BIGINT); INSERT INTO bills VALUES ('ann', 1), ('bob', NULL), ('cy', 3)`)
	r := j.start("--at-end", "follow", "--commit-every", "20ms")
	r.waitFor(func() bool { return len(j.lines("results")) >= 2 })
	// Time for more visits, which must find no key left.
	r.lasts(100 * time.Millisecond)
	r.Process.Signal(syscall.SIGTERM)
	r.expect(t, 0)
	assert.Equal(t, strings.Join(j.lines("results"), ""), `{"user":"ann"}`+"\n"+`{"user":"bob"}`+"\n")
	assert.Equal(t, j.sql("SELECT * FROM bills"), []string{"cy|3"})
}

func TestClockTimersDriveACycleUntilASignalPausesIt(t *testing.T) {
	j := goJob(t, "jobs", "--job", "retry", "--input", eventFile(t, randomEvents(3, 3, time.Second))).stored()
	j.requireProc()
	r := j.start("--at-end", "follow", "--commit-every", "20ms")
	r.waitFor(func() bool { return len(j.lines("results")) >= 3 })
	companions := r.companions()
	r.Process.Signal(syscall.SIGINT)
	assert.Contains(t, r.expect(t, 0).stderr.String(), "Run it again")
	j.expectGone(companions)
	sameSet(t, parsed[note](t, j.lines("results")), []note{{0, 3}, {1, 3}, {2, 3}})
}

func TestEveryTypeGoesFromTwoSourcesToTwoSinksUnchanged(t *testing.T) {
	rows := []string{
		`{"int":-9223372036854775808,"uint":18446744073709551615,"double":0.1,"flag":true,"text":"é\"\n\u0000\\",` +
			`"time":"1969-12-31T23:59:59.999999Z","list":[1,-2],"map":{"ключ":"\t"},"any":{"a":[null,1.5,true,"x",7]}}`,
		`{"int":0,"uint":0,"double":-2.5,"flag":false,"text":null,"time":"2026-01-02T03:04:05Z","list":null,"map":{},"any":null}`,
	}
	j := goJob(t, "jobs", "--job", "types", "--input", "first.jsonl", "--other", ".").stored()
	assert.NoError(t, os.WriteFile(filepath.Join(j.folder, "first.jsonl"), []byte(rows[0]), 0o600))
	assert.NoError(t, os.WriteFile(filepath.Join(j.folder, "second.jsonl"), []byte(rows[1]), 0o600))
	j.finish()
	sameSet(t, parsed[any](t, j.lines("results")), parsed[any](t, rows))
	assert.Equal(t, j.lines("../elsewhere/copies"), j.lines("results"))
}
