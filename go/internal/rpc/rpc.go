// Package rpc serves unary gRPC calls with the standard library's HTTP/2.
package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// A Method appends its reply to out. It may keep request.
type Method func(ctx context.Context, request, out []byte) ([]byte, error)

// The statuses of gRPC.
const (
	statusOK            = "0"
	statusUnimplemented = "12"
	statusInternal      = "13"
)

// A frame starts with a flag for compression, and its length.
const headerSize = 5

// window lets a whole batch arrive with no wait for flow control.
const window = 4<<20 - 1

// NewServer returns a server of one service's methods, by name.
func NewServer(service string, methods map[string]Method) *http.Server {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Protocols: &protocols,
		HTTP2:     &http.HTTP2Config{MaxReceiveBufferPerConnection: window, MaxReceiveBufferPerStream: window},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/grpc")
			method := methods[strings.TrimPrefix(r.URL.Path, "/"+service+"/")]
			if method == nil {
				refuse(w, statusUnimplemented, fmt.Errorf("there is no method %s", r.URL.Path))
			} else if err := call(w, r, method); err != nil {
				refuse(w, statusInternal, err)
			}
		}),
	}
}

var replies = sync.Pool{New: func() any { return new([]byte) }}

func call(w http.ResponseWriter, r *http.Request, method Method) error {
	request, err := readFrame(r.Body)
	if err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	spare := replies.Get().(*[]byte)
	defer replies.Put(spare)
	reply, err := method(r.Context(), request, append((*spare)[:0], make([]byte, headerSize)...))
	if err != nil {
		return err
	}
	length := uint64(len(reply) - headerSize)
	if length>>32 != 0 {
		return errors.New("the reply is over 4 GiB")
	}
	binary.BigEndian.PutUint32(reply[1:], uint32(length))
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", statusOK)
	// A failed write means that the caller is gone, and the server may still be reading the buffer.
	if _, err := w.Write(reply); err == nil {
		*spare = reply
	} else {
		*spare = nil
	}
	return nil
}

func readFrame(body io.Reader) ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(body, header[:]); err != nil {
		return nil, err
	}
	if header[0] != 0 {
		return nil, errors.New("it is compressed")
	}
	frame := make([]byte, binary.BigEndian.Uint32(header[1:]))
	if _, err := io.ReadFull(body, frame); err != nil {
		return nil, err
	}
	// Replying before the request has ended would reset the stream.
	_, err := io.Copy(io.Discard, body)
	return frame, err
}

func refuse(w http.ResponseWriter, status string, err error) {
	w.Header().Set("Grpc-Status", status)
	w.Header().Set("Grpc-Message", url.PathEscape(err.Error()))
}
