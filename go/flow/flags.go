package flow

import (
	"flag"
	"slices"
	"strings"
)

// A commandLine is a job's arguments, divided between the job and the worker.
type commandLine struct {
	own, standard  []string
	help, hasInput bool
}

// divide needs no list of the standard flags, since each of them takes one value.
func divide(args []string, own *flag.FlagSet) (line commandLine) {
	for len(args) > 0 {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		isFlag, count := strings.HasPrefix(args[0], "-") && name != "", 1
		defined := own.Lookup(name)
		wantsHelp := isFlag && defined == nil && (name == "h" || name == "help")
		if isFlag && !hasValue && !wantsHelp && !isSwitch(defined) {
			count = min(2, len(args))
		}
		switch {
		case wantsHelp:
			line.help = true
		case isFlag && defined == nil:
			// Go programs take one dash or two, and the worker two.
			line.standard = slices.Concat(line.standard, []string{"--" + strings.TrimLeft(args[0], "-")}, args[1:count])
			line.hasInput = line.hasInput || name == "input"
		default:
			line.own = append(line.own, args[:count]...)
		}
		args = args[count:]
	}
	return line
}

func isSwitch(f *flag.Flag) bool {
	if f == nil {
		return false
	}
	value, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && value.IsBoolFlag()
}
