package e2e_test

import (
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// companions returns the worker's child processes.
func (r *run) companions() (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", r.Process.Pid))
	for _, list := range lists {
		// A thread may have ended since.
		text, _ := os.ReadFile(list)
		for _, word := range strings.Fields(string(text)) {
			if pid, err := strconv.Atoi(word); err == nil && isAlive(pid) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func isAlive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func (j *job) requireProc() {
	if runtime.GOOS != "linux" {
		skip(j.t, "finding a worker's companions needs Linux")
	}
}

// lastCommit names the newest commit in the job's state folder.
func (j *job) lastCommit() string {
	commits, _ := filepath.Glob(filepath.Join(j.folder, "state/commits/*[0-9]"))
	return slices.Max(append(commits, ""))
}

func (j *job) isFinishing() bool {
	_, err := os.Stat(filepath.Join(j.folder, "state/savepoints/before-finish"))
	return err == nil
}

// finishDespiteKills kills a companion and then the worker at random moments after a commit, in run
// after run, and once more as the job drains. FOREBAY_SEED varies the moments.
func (j *job) finishDespiteKills() *run {
	j.t.Helper()
	j.requireProc()
	seed, _ := strconv.ParseInt(os.Getenv("FOREBAY_SEED"), 10, 64)
	random := rand.New(rand.NewSource(seed))
	var workers, companions int
	// The first runs are brief, so that even a fast machine leaves work for the later ones.
	epochs := []int{5, 5, 5, 200, 200, 400, 1000}
	for i, millis := range epochs {
		epoch, before := time.Duration(millis)*time.Millisecond, j.lastCommit()
		cue := func() bool { return j.lastCommit() > before }
		r := j.start("--commit-every", fmt.Sprint(millis, "ms"), "--workers", fmt.Sprint(1+random.Intn(3)))
		if i == len(epochs)-1 {
			cue, epoch = j.isFinishing, 50*time.Millisecond
		}
		moment := func() bool { return r.lasts(time.Duration(random.Int63n(int64(epoch)))) }
		var pids []int
		if r.waitFor(cue) && moment() && r.waitFor(func() bool { pids = r.companions(); return len(pids) > 0 }) {
			if syscall.Kill(pids[random.Intn(len(pids))], syscall.SIGKILL) == nil {
				companions++
			}
			// The worker must get to commit with the companion that it restarts.
			if before = j.lastCommit(); r.waitFor(cue) && moment() {
				pids = r.companions()
				r.Process.Kill()
				j.expectGone(pids)
			}
		}
		if <-r.ended; r.ProcessState.Exited() {
			r.expect(j.t, 0)
			break
		}
		workers++
	}
	if j.t.Logf("seed %d: killed %d workers and %d companions", seed, workers, companions); min(workers, companions) < 2 {
		j.t.Fatal("the job was too short to be killed")
	}
	return j.finish()
}

func (j *job) expectGone(pids []int) {
	j.t.Helper()
	deadline := time.Now().Add(5 * time.Second)
	for _, pid := range pids {
		for ; isAlive(pid); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				j.t.Fatalf("companion %d outlived its worker", pid)
			}
		}
	}
}
