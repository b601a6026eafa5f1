package e2e_test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"forebay/internal/assert"
)

// freeAddresses returns loopback addresses that differ, and that nothing listened on just now.
func freeAddresses(t *testing.T, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		assert.NoError(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func TestTotalsAsTwoProcessesWithASharedStateFolder(t *testing.T) {
	t.Setenv("FOREBAY_SECRET", "a secret of this test alone")
	events, addresses := randomEvents(20_000, 3_000, 5*time.Second), freeAddresses(t, 4)
	j := goJob(t, "totals", "--input", eventFile(t, events), "--hosts", "hosts", "--log", "json").stored()
	assert.NoError(t, os.WriteFile(filepath.Join(j.folder, "hosts"), []byte(addresses[0]+"\n"+addresses[1]+"\n"), 0o600))
	start := func(process int) *run {
		return j.start("--process", fmt.Sprint(process), "--workers", "1", "--cache", fmt.Sprint("cache", process), "--http", addresses[2+process])
	}
	follower, leader := start(1), start(0)
	leader.expect(t, 0)
	follower.expect(t, 0)

	type total struct {
		User       string
		Count, Sum int64
	}
	totals := map[string]total{}
	for _, e := range events {
		totals[e.User] = total{e.User, totals[e.User].Count + 1, totals[e.User].Sum + e.Amount}
	}
	sameSet(t, parsed[total](t, j.lines("results")), slices.Collect(maps.Values(totals)))
}
