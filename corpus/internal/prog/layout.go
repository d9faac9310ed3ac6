package prog

import (
	"fmt"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// Layout appends a file whose blocks and whose cache are each in one state, and then one call on a page of that.
// The calls after it look at the file and change its shape, so that the trace shows what the first shares with those.
func (g Generator) Layout(p Prog, call *spec.Syscall) Prog {
	g.Threads = 1
	if call.NeedsFilesClosed || slices.ContainsFunc(call.Arguments, func(a spec.Param) bool { return a.Object == spec.Dir }) {
		return g.Scout(p, []*spec.Syscall{call})
	}
	g.offset, g.isLaidOut = pick(g, []int64{0, 0, 1, 2})*pageSize, true
	g.layOutBlocks(&p)
	if g.oneIn(4) || sortOf(call) == syncs && !g.oneIn(4) {
		// A file's later syncs take other paths than its first.
		g.onSubject(&p, "pwrite", numbers{"count": 100, "offset": g.page()})
		g.onSubject(&p, "fsync", nil)
	}
	if makes, looks := bystandingAttribute(g.subject); sortOf(call) == onAttributes && g.Allows(makes.Syscall) &&
		g.Allows(looks.Syscall) {
		p = append(p, makes)
		g.underFault(&p, call)
		return append(p, looks)
	}
	if g.oneIn(4) {
		g.onSubject(&p, "ftruncate", numbers{"length": g.page() + pageSize/2})
	}
	g.layOutCache(&p, sortOf(call) == syncs)
	g.underFault(&p, call)
	if sortOf(call) == onNames {
		g.onSubject(&p, "stat", nil)
		return p
	}
	g.onSubject(&p, "pread", numbers{"count": pageSize, "offset": g.page()})
	g.reshape(&p)
	return p
}

// reshape appends a call that changes the subject's size, or the blocks of its page.
func (g Generator) reshape(p *Prog) {
	switch g.IntN(8) {
	case 0, 1:
		g.punchAcross(p)
	case 2:
		g.onSubject(p, "fallocate", numbers{"offset": g.page(), "length": 2 * pageSize})
	case 3:
		g.onSubject(p, "direct_write", numbers{"offset": g.page(), "count": pageSize})
	default:
		g.onSubject(p, "ftruncate", numbers{"length": g.page() + pick(g, []int64{0, 100, 64 * pageSize})})
	}
}

// punchAcross zeroes a part of the subject's page, and frees the next.
func (g Generator) punchAcross(p *Prog) {
	g.onSubject(p, "punch_hole", numbers{"offset": g.page() + 100, "count": 2 * pageSize})
}

// layOutBlocks chooses the subject: a file of the image, or a new one that is empty, sparse or unwritten.
func (g *Generator) layOutBlocks(p *Prog) {
	_, aged := g.Image.After(*p).suiting(spec.Param{Object: spec.File})
	aged = slices.DeleteFunc(aged, g.Image.isReadOnly)
	if len(aged) > 0 && g.IntN(5) < 2 {
		g.subject = pick(*g, aged)
		g.open(p, g.subject, 0)
		return
	}
	g.subject = fmt.Sprint("f", len(*p))
	g.open(p, g.subject, 0)
	switch g.IntN(5) {
	case 0, 1:
		g.sparse(p)
	case 2:
		g.onSubject(p, "fallocate", numbers{"mode": 0, "offset": 0, "length": 8 * pageSize})
	default:
	}
}

// layOutCache leaves the subject's page as it is, or has it read, written in whole or in part, or stored to.
func (g Generator) layOutCache(p *Prog, dirty bool) {
	state := g.IntN(6)
	if dirty {
		state = min(g.IntN(4), 2)
	}
	switch state {
	case 0:
		g.onSubject(p, "pwrite", numbers{"count": pick(g, []int64{1, 3}) * pageSize, "offset": g.page()})
	case 1:
		g.onSubject(p, "pwrite", numbers{"count": pageSize / 2, "offset": g.page()})
	case 2:
		g.onSubject(p, "pwrite", numbers{"count": pageSize / 2, "offset": g.page()})
		g.onSubject(p, "store", numbers{"start": 0, "count": 100})
	case 3:
		g.onSubject(p, "pread", numbers{"count": pageSize, "offset": g.page()})
	default:
	}
}
