package flow

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Main runs a job as the whole program, and never returns.
//
// It parses the flags that the job has defined in package flag, and calls describe. Then the forebay
// binary from PATH takes the process over, with all other flags. That starts this program again for
// the handlers, so describe, and all that comes before Main, runs several times and must give the
// same pipeline each time.
//
// The exit status is 0 after a finish or a pause, 1 after a failure, and 2 if the flags or the
// pipeline are wrong.
func Main(about string, describe func(*Pipeline) error) {
	line := divide(os.Args[1:], flag.CommandLine)
	if line.help {
		exit(0, printHelp(about))
	}
	// This exits with status 2 on a bad flag.
	flag.CommandLine.Parse(line.own)
	if flag.NArg() > 0 {
		exit(2, fmt.Errorf("unexpected argument %q. To read it, pass it as --input", flag.Arg(0)))
	}
	var pipeline Pipeline
	if err := describe(&pipeline); err != nil {
		exit(2, err)
	}
	graph, err := pipeline.check()
	if err != nil {
		exit(2, err)
	}
	if socket := os.Getenv(socketVariable); socket != "" {
		if err := serve(&pipeline, socket); err != nil {
			exit(1, err)
		}
		exit(0, nil)
	}
	if !line.hasInput && pipeline.defaultInput != "" {
		line.standard = append([]string{"--input", pipeline.defaultInput}, line.standard...)
	}
	self, err := os.Executable()
	if err != nil {
		exit(1, err)
	}
	spec, err := graph.Spec(self, line.own)
	if err != nil {
		exit(1, err)
	}
	exit(1, becomeWorker(spec, line.standard))
}

func exit(status int, err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
	os.Exit(status)
}

func findWorker() (string, error) {
	path, err := exec.LookPath("forebay")
	if errors.Is(err, exec.ErrNotFound) {
		err = errors.New("the forebay binary, which runs this job, is not on PATH. " +
			"In Forebay's source folder, run: cargo install --locked --path crates/cli")
	}
	return path, err
}

func printHelp(about string) error {
	fmt.Printf("%s\n\nUsage: %s [OPTIONS]\n", about, filepath.Base(os.Args[0]))
	flag.CommandLine.SetOutput(os.Stdout)
	flag.PrintDefaults()
	worker, err := findWorker()
	if err != nil {
		return err
	}
	help, err := exec.Command(worker, "run", "--help").Output()
	if err != nil {
		return fmt.Errorf("asking %s for the standard flags: %w", worker, err)
	}
	// The worker's own arguments end with its first list of options, and are not the job's.
	_, options, _ := strings.Cut(string(help), "\nOptions:\n")
	_, standard, _ := strings.Cut(options, "\n\n")
	fmt.Print("\n", standard)
	return nil
}

// becomeWorker returns only if it fails.
func becomeWorker(spec []byte, flags []string) error {
	worker, err := findWorker()
	if err != nil {
		return err
	}
	descriptor, err := inheritable(spec)
	if err != nil {
		return fmt.Errorf("writing the spec: %w", err)
	}
	args := append([]string{"forebay", "run", fmt.Sprint("/dev/fd/", descriptor)}, flags...)
	return fmt.Errorf("starting %s: %w", worker, syscall.Exec(worker, args, os.Environ()))
}

// inheritable puts data in a file with no name, since nobody would be left to remove one.
func inheritable(data []byte) (descriptor int, err error) {
	file, err := os.CreateTemp("", "forebay-spec")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return 0, err
	}
	if _, err := file.WriteAt(data, 0); err != nil {
		return 0, err
	}
	// Unlike the original, a duplicate stays open in the next program.
	return syscall.Dup(int(file.Fd()))
}
