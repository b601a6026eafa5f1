package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"forebay/internal/assert"
)

// aside is what Go and Rust agree on about a record that was set aside.
type aside struct{ Position, Time, Mark any }

// sameAsRust runs an example in both languages, and returns the Go one, which it kills on the way.
func sameAsRust(t *testing.T, name string, args ...string) *job {
	rust, ours := rustJob(t, name, args...).stored(), goJob(t, name, args...).stored()
	counts := regexp.MustCompile(`\S+ read = .* rejected`)
	want := counts.FindString(rust.finish().stderr.String())
	got := counts.FindString(ours.finishDespiteKills().stderr.String())
	sameSet(t, ours.lines("results"), rust.lines("results"))
	assert.Equal(t, got, want)
	assert.Contains(t, got, "published")
	if late := rust.lines("late"); len(late)+len(ours.lines("late")) > 0 {
		sameSet(t, parsed[aside](t, ours.lines("late")), parsed[aside](t, late))
	}
	return ours
}

func chainSums(t *testing.T, lines []string) (sums [3]int) {
	for _, chain := range parsed[struct{ Flights, Minutes int }](t, lines) {
		sums = [3]int{sums[0] + 1, sums[1] + chain.Flights, sums[2] + chain.Minutes}
	}
	return sums
}

func TestGoRunPrintsTheChainsOfTheBundledWeek(t *testing.T) {
	rustBinary(t, "forebay")
	r := (&job{t, module, []string{"go", "run", "./examples/delay_chains"}}).finish()
	assert.Equal(t, chainSums(t, slices.Collect(strings.Lines(r.stdout.String()))), [3]int{159, 373, 21_668})
	assert.Contains(t, r.stderr.String(), "cannot resume")
}

func TestDelayChainsOfTheWeekWithLateFlightsDespiteKills(t *testing.T) {
	week := filepath.Join(module, "../examples/data/flights-week.csv")
	if ours := sameAsRust(t, "delay_chains", "--input", week, "--delay", "18h"); len(ours.lines("late")) == 0 {
		t.Error("no flight was late")
	}
}

func year(t *testing.T) string {
	folder := os.Getenv("FOREBAY_FLIGHTS")
	if folder == "" {
		skip(t, "run scripts/get-flights DIR, and set FOREBAY_FLIGHTS to DIR")
	}
	path, err := filepath.Abs(filepath.Join(folder, "flights.csv"))
	assert.NoError(t, err)
	return path
}

func TestDelayChainsOfTheYear(t *testing.T) {
	ours := goJob(t, "delay_chains", "--input", year(t)).stored()
	assert.Contains(t, ours.finish().stderr.String(), "336,776", "8,255", "219,240")
	assert.Equal(t, chainSums(t, ours.lines("results")), [3]int{2_687, 6_149, 393_726})
}

func TestDelayChainsOfTheWholeYearDespiteKills(t *testing.T) {
	ours := sameAsRust(t, "delay_chains", "--input", year(t), "--delay", "400d")
	assert.Equal(t, chainSums(t, ours.lines("results")), [3]int{9_257, 21_278, 1_476_801})
}

func TestTotalsDespiteKills(t *testing.T) {
	sameAsRust(t, "totals", "--input", eventFile(t, randomEvents(40_000, 5_000, 7*time.Second)))
}

func TestTotalsAfterEveryEventDespiteKills(t *testing.T) {
	sameAsRust(t, "totals", "--every-event", "--input", eventFile(t, randomEvents(40_000, 300, 7*time.Second)))
}
