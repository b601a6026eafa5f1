package yson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

var errTruncated = errors.New("the YSON ends too early")

// A token is a scalar, whose kind is its binary marker, or a character of punctuation.
type token struct {
	kind  byte
	bits  uint64
	bytes []byte
}

func (t token) String() string {
	switch t.kind {
	case markString:
		return "a string"
	case markInt:
		return strconv.FormatInt(int64(t.bits), 10)
	case markUint:
		return strconv.FormatUint(t.bits, 10)
	case markDouble:
		return fmt.Sprint("the fraction ", math.Float64frombits(t.bits))
	case markFalse, markTrue:
		return "a boolean"
	case '#':
		return "null"
	case '[':
		return "a list"
	case '{':
		return "a map"
	}
	return fmt.Sprintf("%q", t.kind)
}

type scanner struct {
	rest []byte
	// whole is set where a missing field is an error.
	whole bool
}

// peek returns the next byte that is not a space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		if c := s.rest[0]; c != ' ' && (c < '\t' || c > '\r') {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	found := s.peek() == c
	if found {
		s.rest = s.rest[1:]
	}
	return found
}

// more steps to the next item of a list or map, or past its end.
func (s *scanner) more(first bool, end byte) (bool, error) {
	separated := first || s.accept(';')
	switch {
	case s.accept(end):
		return false, nil
	case len(s.rest) == 0:
		return false, errTruncated
	case !separated:
		return false, fmt.Errorf("the YSON has %q in place of ; or %c", s.rest[0], end)
	}
	return true, nil
}

// key reads a map's key and the = after it.
func (s *scanner) key() ([]byte, error) {
	t, err := s.next()
	if err == nil && (t.kind != markString || !s.accept('=')) {
		err = errors.New("a YSON map has an entry that is not KEY=VALUE")
	}
	return t.bytes, err
}

func (s *scanner) next() (token, error) {
	c := s.peek()
	if len(s.rest) == 0 {
		return token{}, errTruncated
	}
	t, rest := token{kind: c}, s.rest[1:]
	switch c {
	case markFalse, markTrue, '#', '[', '{', '<':
	case markString, markInt, markUint:
		bits, n := binary.Uvarint(rest)
		if n <= 0 {
			return t, errTruncated
		}
		if t.bits, rest = bits, rest[n:]; c != markUint {
			t.bits = bits>>1 ^ -(bits & 1)
		}
		if c == markString {
			if t.bits > uint64(len(rest)) {
				return t, errTruncated
			}
			t.bytes, rest = rest[:t.bits], rest[t.bits:]
		}
	case markDouble:
		if len(rest) < 8 {
			return t, errTruncated
		}
		t.bits, rest = binary.LittleEndian.Uint64(rest), rest[8:]
	case '"':
		return s.quoted()
	default:
		return s.word()
	}
	s.rest = rest
	return t, nil
}

func isLetter(c rune) bool { return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// word reads a bare string, a number or a %literal.
func (s *scanner) word() (t token, err error) {
	end := bytes.IndexFunc(s.rest, func(c rune) bool {
		return !isLetter(c) && !strings.ContainsRune("0123456789%.+-", c)
	})
	if end < 0 {
		end = len(s.rest)
	}
	if end == 0 {
		return t, fmt.Errorf("the YSON has %q in place of a value", s.rest[0])
	}
	word := string(s.rest[:end])
	t.bytes, s.rest = s.rest[:end], s.rest[end:]
	switch {
	case isLetter(rune(word[0])):
		t.kind = markString
	case word == "%true":
		t.kind = markTrue
	case word == "%false":
		t.kind = markFalse
	case strings.HasSuffix(word, "u"):
		t.kind = markUint
		t.bits, err = strconv.ParseUint(word[:end-1], 10, 64)
	case strings.ContainsAny(word, "%.eE"):
		var f float64
		f, err = strconv.ParseFloat(strings.TrimPrefix(word, "%"), 64)
		t.kind, t.bits = markDouble, math.Float64bits(f)
	default:
		var n int64
		n, err = strconv.ParseInt(word, 10, 64)
		t.kind, t.bits = markInt, uint64(n)
	}
	if err != nil {
		return t, fmt.Errorf("%s is not a YSON number", word)
	}
	return t, nil
}

// quoted reads a string with C's escapes.
func (s *scanner) quoted() (token, error) {
	out := []byte{}
	for rest := s.rest[1:]; len(rest) > 0; {
		c := rest[0]
		rest = rest[1:]
		if c == '"' {
			s.rest = rest
			return token{kind: markString, bytes: out}, nil
		}
		if c == '\\' && len(rest) > 0 {
			c, rest = unescape(rest)
		}
		out = append(out, c)
	}
	return token{}, errTruncated
}

func unescape(rest []byte) (byte, []byte) {
	if i := strings.IndexByte("abfnrtv", rest[0]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i], rest[1:]
	}
	digits, base, most := rest, 8, 3
	if rest[0] == 'x' {
		digits, base, most = rest[1:], 16, 2
	}
	for n := min(most, len(digits)); n > 0; n-- {
		if c, err := strconv.ParseUint(string(digits[:n]), base, 8); err == nil {
			return byte(c), digits[n:]
		}
	}
	return rest[0], rest[1:]
}
