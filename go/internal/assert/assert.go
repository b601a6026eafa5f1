// Package assert has the checks that this module's tests share. Each ends the test if it fails.
package assert

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

// Equal compares deeply.
func Equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

// NoError wants err to be nil.
func NoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Is wants err to wrap target.
func Is(tb testing.TB, err, target error) {
	tb.Helper()
	if !errors.Is(err, target) {
		tb.Fatalf("got the error %v, want %v", err, target)
	}
}

// Fails wants an error that says each of parts.
func Fails(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if err == nil {
		tb.Fatalf("got no error, want one that says %q", parts)
	}
	Contains(tb, err.Error(), parts...)
}

// Contains wants each of parts in text.
func Contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}
