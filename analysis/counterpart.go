package analysis

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

var identifier = regexp.MustCompile(`\w+`)

// TitleInBase returns a crash's title with its functions named as the base names them.
func (c *Change) TitleInBase(title string) string {
	return identifier.ReplaceAllStringFunc(title, c.oldName)
}

// Counterpart picks, of some sites of the base, the one that stands for a site of the patched kernel: it is
// on the same line of code, and about as far into that line's machine code. It is 0 if none is on that line.
func (c *Change) Counterpart(pc uint32, head, base *messages.SiteTable, candidates []uint32) (counterpart uint32) {
	function, frames, offset := c.oldName(head.Function(pc)), head.Frames(pc), offsetInLine(head, pc)
	least := math.MaxInt
	for _, candidate := range candidates {
		if base.Function(candidate) != function || !sameCode(base.Frames(candidate), frames) {
			continue
		}
		distance := offsetInLine(base, candidate) - offset
		distance = max(distance, -distance)
		if cmp.Or(cmp.Compare(distance, least), cmp.Compare(candidate, counterpart)) < 0 {
			counterpart, least = candidate, distance
		}
	}
	return counterpart
}

func sameCode(a, b []*messages.Frame) bool {
	return slices.EqualFunc(a, b, func(a, b *messages.Frame) bool { return a.Code() == b.Code() })
}

// offsetInLine counts the bytes from the first machine code that a site's function has for the site's line.
func offsetInLine(sites *messages.SiteTable, pc uint32) (offset int) {
	function, frames := sites.Function(pc), sites.Frames(pc)
	ranges, _ := slices.BinarySearch(sites.RangeStart, pc)
	for _, start := range slices.Backward(sites.RangeStart[:ranges]) {
		if sites.Function(start+1) != function {
			break
		}
		if sameCode(sites.Frames(start+1), frames) {
			offset = int(pc - start)
		}
	}
	return offset
}
