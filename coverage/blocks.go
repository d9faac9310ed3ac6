package coverage

import (
	"bytes"
	"encoding/binary"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// The compiler puts a call of this function in each basic block.
const blockHook = "__sanitizer_cov_trace_pc"

// A Tally counts the basic blocks of one function.
type Tally struct {
	File, Function  string
	Reached, Blocks int
	Orders          int // that were forced with a context parked in it
}

// Blocks returns a Tally for each instrumented function of a kernel, in the order
// of its code. What is inlined counts for the function that it is inlined into.
// Functions that run only during boot are left out.
func (s *Set) Blocks(sites *messages.SiteTable) (tallies []Tally) {
	reached := s.reached()
	index := map[Tally]int{}
	for _, pc := range BlockSites(sites) {
		key, found := functionAt(sites, pc)
		if !found {
			continue
		}
		if _, known := index[key]; !known {
			index[key] = len(tallies)
			tallies = append(tallies, key)
		}
		tallies[index[key]].Blocks++
		if reached[pc] {
			tallies[index[key]].Reached++
		}
	}
	for order := range s.orders {
		key, _ := functionAt(sites, uint32(order>>32))
		if i, known := index[key]; known {
			tallies[i].Orders++
		}
	}
	return tallies
}

// functionAt returns an empty Tally for the function that encloses a pc.
func functionAt(sites *messages.SiteTable, pc uint32) (_ Tally, found bool) {
	frames := sites.Frames(pc)
	if len(frames) == 0 {
		return Tally{}, false
	}
	outermost := frames[len(frames)-1]
	return Tally{File: outermost.File, Function: outermost.Function}, true
}

func (s *Set) reached() map[uint32]bool {
	blocks := map[uint32]bool{}
	for edge := range s.branches {
		blocks[uint32(edge)] = true
	}
	return blocks
}

// Within reports whether a function lies in one of some folders or files of the kernel tree.
func (t Tally) Within(places ...string) bool {
	return slices.ContainsFunc(places, func(place string) bool {
		return strings.HasPrefix(t.File+"/", path.Clean(place)+"/")
	})
}

// Missed counts the blocks that were not reached.
func (t Tally) Missed() int { return t.Blocks - t.Reached }

func (t *Tally) add(other Tally) {
	t.Reached += other.Reached
	t.Blocks += other.Blocks
	t.Orders += other.Orders
}

// Sum adds up the tallies that lie in some places.
func Sum(tallies []Tally, places ...string) (sum Tally) {
	for _, t := range tallies {
		if t.Within(places...) {
			sum.add(t)
		}
	}
	return sum
}

// ByFile adds up the tallies of each file, in no order.
func ByFile(tallies []Tally) []Tally {
	files := map[string]Tally{}
	for _, t := range tallies {
		sum := files[t.File]
		sum.File = t.File
		sum.add(t)
		files[t.File] = sum
	}
	return slices.Collect(maps.Values(files))
}

// BlockSites returns the pc of each basic block: the address after a call of the
// hook. Five other bytes could spell such a call only by matching 40 bits.
func BlockSites(sites *messages.SiteTable) (pcs []uint32) {
	const call, callSize = 0xe8, 5
	hook := slices.IndexFunc(sites.RangeStart, func(start uint32) bool { return sites.Function(start+1) == blockHook })
	if hook < 0 {
		return nil
	}
	code := sites.Code
	for at := 0; ; at++ {
		next := bytes.IndexByte(code[at:], call)
		at += next
		if next < 0 || at+callSize > len(code) {
			break
		}
		pc := sites.CodeStart + uint32(at+callSize)
		if pc+binary.LittleEndian.Uint32(code[at+1:]) == sites.RangeStart[hook] {
			pcs = append(pcs, pc)
		}
	}
	return pcs
}
