package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"forebay/internal/assert"
)

// The last two wait in time order. The amount is also for how many seconds a state lasts.
var storedEvents = []event{
	{1, 1_000, "ann", "", 3}, {2, 2_000, "bob", "", 500}, {3, 3_000, "cy", "", 40},
	{4, 20_000, "ann", "", 7}, {5, 19_000, "ann", "", 11},
}

func writeFixture(t *testing.T, place string) {
	j := goJob(t, "stored", "--input", "in").stored()
	// A commit records its folder, so this is a path that says nothing about the machine.
	j.folder = "/tmp/forebay-fixture-go"
	assert.NoError(t, os.Mkdir(j.folder, 0o700))
	defer os.RemoveAll(j.folder)
	assert.NoError(t, os.Mkdir(filepath.Join(j.folder, "in"), 0o700))
	writeEvents(t, j.folder, "in/1.jsonl", storedEvents)
	j.finish("--at-end", "pause")
	assert.NoError(t, os.Remove(filepath.Join(j.folder, "state/lock")))
	assert.NoError(t, os.CopyFS(place, os.DirFS(j.folder)))
}

func TestStoredFormatOpensWhole(t *testing.T) {
	if present := os.Getenv("FOREBAY_WRITE_FIXTURES"); present != "" {
		if _, err := os.Stat(filepath.Join(present, "go")); err != nil {
			writeFixture(t, filepath.Join(present, "go"))
		}
	}
	fixtures, err := filepath.Glob(filepath.Join(module, "../tests/fixtures/format-*/go"))
	if err != nil || len(fixtures) == 0 {
		t.Fatal("there is no fixture. Run scripts/write-fixtures")
	}
	type report struct{ Line string }
	for _, fixture := range fixtures {
		j := goJob(t, "stored", "--input", "in").stored()
		assert.NoError(t, os.CopyFS(j.folder, os.DirFS(fixture)))
		writeEvents(t, j.folder, "in/2.jsonl", []event{{6, 30_000, "ann", "", 100}})
		j.finish("--workers", "3")
		sameSet(t, parsed[report](t, j.lines("results")), []report{
			{"map[ann:4] from 1: [3 11 7 100], half 1.5, sum 121, trail ffffffff, expired false"},
			{"map[bob:1] from 2: [500], half 250, sum 500, trail ff, expired false"},
			{"map[cy:1] from 3: [40], half 20, sum 40, trail ff, expired true"},
		})
	}
}
