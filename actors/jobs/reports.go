package jobs

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/kcsan"
	"github.com/fsrace/fsrace/analysis/splat"
	"github.com/fsrace/fsrace/messages/textfile"
)

// A whole console log of a long test is smaller.
const maxLog = 64 << 20

// reports are those of one file.
type reports struct {
	races []kcsan.Report
	harm  []splat.Report
}

// Few words of English have an underscore, and few of the kernel's functions lack one.
var functionName = regexp.MustCompile(`\b[a-z_][a-z0-9]*_\w+`)

// readReports fails unless there is one.
func readReports(name string, r io.Reader) (reports, error) {
	lines, err := textfile.LinesUpTo(name, r, maxLog)
	if err != nil {
		return reports{}, err
	}
	if all := (reports{kcsan.Parse(lines), splat.Parse(lines)}); len(all.races)+len(all.harm) > 0 {
		return all, nil
	}
	const few = 4
	named := slices.Compact(slices.Sorted(slices.Values(functionName.FindAllString(strings.Join(lines, "\n"), -1))))
	if 0 < len(named) && len(named) <= few {
		return reports{}, fmt.Errorf("%s holds no report of the kernel's, and only names functions: "+
			"try `fsrace fuzz --fs NAME --focus %s`", name, strings.Join(named, ","))
	}
	return reports{}, fmt.Errorf("%s holds no report of the kernel's: "+
		"give the plain text of a warning, an oops, a BUG, "+
		"a hung task, or a report of KCSAN, KASAN or lockdep, with its stacks", name)
}
