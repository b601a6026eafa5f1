package yson

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Text returns value as indented text YSON. It has no fractions, since a spec needs none.
func Text(value any) ([]byte, error) {
	data, err := Append(nil, value)
	if err != nil {
		return nil, err
	}
	var tree any
	if err := Unmarshal(data, &tree); err != nil {
		return nil, err
	}
	return appendText(nil, tree, 0), nil
}

func appendText(out []byte, tree any, depth int) []byte {
	line := func(depth int) { out = append(append(out, '\n'), strings.Repeat("  ", depth)...) }
	switch tree := tree.(type) {
	case map[string]any:
		out = append(out, '{')
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			line(depth + 1)
			out = append(appendText(append(appendQuoted(out, name), " = "...), tree[name], depth+1), ';')
		}
		line(depth)
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for _, item := range tree {
			out = append(appendText(out, item, depth), ';')
		}
		return append(out, ']')
	case string:
		return appendQuoted(out, tree)
	case bool:
		return fmt.Appendf(out, "%%%t", tree)
	case int64:
		return fmt.Appendf(out, "%d", tree)
	case uint64:
		return fmt.Appendf(out, "%du", tree)
	case nil:
		return append(out, '#')
	}
	panic(fmt.Sprintf("yson: Text cannot write a %T", tree))
}

func appendQuoted(out []byte, s string) []byte {
	out = append(out, '"')
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			out = fmt.Appendf(out, `\x%02x`, c)
		} else {
			out = append(out, c)
		}
	}
	return append(out, '"')
}
