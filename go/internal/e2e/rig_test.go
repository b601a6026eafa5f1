// Package e2e_test runs Go jobs under the real worker, and compares them with the Rust examples.
package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"forebay/internal/assert"
)

// The Go module, the Rust build, and the Go jobs once they are built.
var module, target, built string

func TestMain(m *testing.M) {
	status, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

func buildAndRun(m *testing.M) (status int, err error) {
	if module, err = filepath.Abs("../.."); err != nil {
		return 1, err
	}
	target = filepath.Join(module, "../target/debug")
	if built, err = os.MkdirTemp("", "go-jobs"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(built)
	build := exec.Command("go", "build", "-o", built, "./examples/...", "./internal/e2e/jobs", "./internal/e2e/stored", "./internal/e2e/balances")
	build.Dir, build.Stderr = module, os.Stderr
	if err := build.Run(); err != nil {
		return 1, err
	}
	return m.Run(), nil
}

func skip(t *testing.T, advice string) {
	t.Helper()
	if os.Getenv("FOREBAY_NO_SKIPS") != "" {
		t.Fatal(advice)
	}
	t.Skip(advice)
}

func rustBinary(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(target, name)
	if _, err := os.Stat(path); err != nil {
		skip(t, path+" is missing. In the root, run: cargo build -p forebay -p forebay-cli --bins --examples")
	}
	return path
}

// A job is a command line, run in a folder of its own.
type job struct {
	t      *testing.T
	folder string
	line   []string
}

func goJob(t *testing.T, name string, args ...string) *job {
	t.Helper()
	rustBinary(t, "forebay")
	return &job{t, t.TempDir(), append([]string{filepath.Join(built, name)}, args...)}
}

func rustJob(t *testing.T, name string, args ...string) *job {
	t.Helper()
	return &job{t, t.TempDir(), append([]string{rustBinary(t, "examples/"+name)}, args...)}
}

// stored makes the job keep its state and output in its folder.
func (j *job) stored() *job {
	j.line = append(j.line, "--state", "state", "--output", "out", "--workers", "2")
	return j
}

// A run is one start of a job. Its other fields are set once ended is closed.
type run struct {
	*exec.Cmd
	ended          chan struct{}
	stdout, stderr strings.Builder
}

func (j *job) start(args ...string) *run {
	j.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 60*time.Second)
	r := &run{Cmd: exec.CommandContext(ctx, j.line[0], slices.Concat(j.line[1:], args)...), ended: make(chan struct{})}
	// A killed worker leaves its sockets in TMPDIR.
	r.Env = append(os.Environ(), "PATH="+target+":"+os.Getenv("PATH"), "TMPDIR="+built)
	r.Dir, r.Stdout, r.Stderr, r.WaitDelay = j.folder, &r.stdout, &r.stderr, 10*time.Second
	assert.NoError(j.t, r.Start())
	go func() {
		r.Wait()
		close(r.ended)
	}()
	j.t.Cleanup(func() { cancel(); <-r.ended })
	return r
}

func (r *run) expect(t *testing.T, status int) *run {
	t.Helper()
	if <-r.ended; r.ProcessState.ExitCode() != status {
		t.Fatalf("%v, want status %d\n%s", r.ProcessState, status, &r.stderr)
	}
	return r
}

func (j *job) finish(args ...string) *run {
	j.t.Helper()
	return j.start(args...).expect(j.t, 0)
}

// waitFor reports false if the run ends first.
func (r *run) waitFor(condition func() bool) bool {
	for !condition() {
		if !r.lasts(2 * time.Millisecond) {
			return false
		}
	}
	return true
}

func (r *run) lasts(span time.Duration) bool {
	select {
	case <-r.ended:
		return false
	case <-time.After(span):
		return true
	}
}

// lines returns the committed lines of one step, sorted.
func (j *job) lines(step string) []string {
	j.t.Helper()
	files, err := filepath.Glob(filepath.Join(j.folder, "out", step, "*.jsonl"))
	assert.NoError(j.t, err)
	var lines []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		assert.NoError(j.t, err)
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	slices.Sort(lines)
	return lines
}

func parsed[T any](t *testing.T, lines []string) []T {
	t.Helper()
	rows := make([]T, len(lines))
	for i, line := range lines {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		assert.NoError(t, decoder.Decode(&rows[i]))
	}
	return rows
}

// sameSet compares in any order, and shows the first difference alone.
func sameSet[T any](t *testing.T, got, want []T) {
	t.Helper()
	sorted := func(rows []T) (all []string) {
		for _, row := range rows {
			all = append(all, fmt.Sprintf("%+v", row))
		}
		slices.Sort(all)
		return all
	}
	g, w := sorted(got), sorted(want)
	for i := range min(len(g), len(w)) {
		if g[i] != w[i] {
			t.Fatalf("got %d rows, want %d. They part at\n got %s\nwant %s", len(g), len(w), g[i], w[i])
		}
	}
	if len(g) != len(w) || len(w) == 0 {
		t.Fatalf("got %d rows, want %d, and at least one", len(g), len(w))
	}
}

type event struct {
	ID     int64  `json:"id"`
	Time   int64  `json:"time"`
	User   string `json:"user"`
	Item   string `json:"item,omitempty"`
	Amount int64  `json:"amount"`
}

// randomEvents are about a second apart, and out of order by less than disorder.
func randomEvents(count, users int, disorder time.Duration) []event {
	random, events := rand.New(rand.NewSource(1)), make([]event, count)
	for i := range events {
		events[i] = event{
			ID: int64(i), Time: 1_700_000_000_000 + int64(i)*1000 - random.Int63n(disorder.Milliseconds()),
			User: fmt.Sprint("üser", random.Intn(users)), Item: fmt.Sprint("item", random.Intn(3)), Amount: 1 + random.Int63n(1000),
		}
	}
	return events
}

func writeEvents(t *testing.T, folder, name string, events []event) string {
	var text bytes.Buffer
	for _, e := range events {
		assert.NoError(t, json.NewEncoder(&text).Encode(e))
	}
	path := filepath.Join(folder, name)
	assert.NoError(t, os.WriteFile(path, text.Bytes(), 0o600))
	return path
}

func eventFile(t *testing.T, events []event) string {
	return writeEvents(t, t.TempDir(), "events.jsonl", events)
}
