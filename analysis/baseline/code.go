package baseline

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
)

// current stands among a file's hashes if they are of code in which a bit lock's word is
// instrumented. Without it, that of a function with a bit lock differs though its source does not.
const current = "hooks2"

var bitLock = regexp.MustCompile(
	`\barch_(?:test_and_set_bit_lock|(?:__)?clear_bit_unlock|\w+_unlock_is_negative_byte)\(`)

func isBitLock(line string) bool { return strings.Contains(line, "lock") && bitLock.MatchString(line) }

type function struct {
	name       string
	hasBitLock bool
	unordered  stamp // as a baseline of format 1 has it, which knows nothing of the order of its lines
}

// stamps returns that of each instrumented function, less those in some folders.
// A comment or a shift of lines changes none.
func stamps(sites *messages.SiteTable, except []string) map[stamp]function {
	bodies, functions := sites.Bodies(), map[stamp]function{}
	for _, t := range new(coverage.Set).Blocks(sites) {
		if body := bodies[t.Function]; !t.Within(except...) {
			of := func(lines ...string) stamp {
				hash := messages.ID(slices.Concat(lines, []string{t.Function, fmt.Sprint(body.Size)})...)
				return stamp{word(t.File), hash[:6]}
			}
			functions[of(fmt.Sprint(body.Parts))] = function{
				t.Function, slices.ContainsFunc(body.Lines, isBitLock), of(body.Lines...),
			}
		}
	}
	return functions
}

// SetCode notes what a kernel's functions are made of, less those in some folders.
func (b *Baseline) SetCode(sites *messages.SiteTable, except []string) {
	b.init()
	maps.DeleteFunc(b.code, func(s stamp, _ bool) bool { return !(coverage.Tally{File: s.file}).Within(except...) })
	for s := range stamps(sites, except) {
		b.code[s] = true
		b.code[stamp{s.file, current}] = true
	}
}

// Changed returns the functions of a kernel that the baseline's did not have as they are, less those in some folders.
func (b *Baseline) Changed(sites *messages.SiteTable, except []string) (functions []string) {
	older := map[string]bool{} // by file
	for s := range b.code {
		older[s.file] = !b.code[stamp{s.file, current}]
	}
	for s, f := range stamps(sites, except) {
		if cannotTell := f.hasBitLock && older[s.file]; !b.code[s] && !b.code[f.unordered] && !cannotTell {
			functions = append(functions, f.name)
		}
	}
	slices.Sort(functions)
	return slices.Compact(functions)
}

// HasCode is false for a baseline to which all code is new.
func (b *Baseline) HasCode() bool { return len(b.code) > 0 }
