package flow

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
)

const socketVariable = "FOREBAY_COMPANION_SOCKET"

// serve is the companion's life, which lasts as long as the worker holds standard input open.
func serve(pipeline *Pipeline, socket string) error {
	// A job that a handler starts must not take itself for a companion.
	os.Unsetenv(socketVariable)
	// On Ctrl-C the worker pauses, and needs its companion until then.
	signal.Ignore(os.Interrupt)
	// With so small a live heap, the default would collect several times in each batch.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	ended := make(chan error, 2)
	go func() { ended <- newCompanion(pipeline).server().Serve(listener) }()
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		ended <- err
	}()
	return <-ended
}
