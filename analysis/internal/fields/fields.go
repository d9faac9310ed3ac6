// Package fields names the memory that a trace touches.
//
// Nothing in a trace gives the type of an object. But the source line of nearly
// every access mentions a member, and so says: if this is struct S, it starts
// here. Each access to an object votes so, and where many agree, S lies.
package fields

import (
	"iter"
	"regexp"
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

const (
	kernelImage       = 0xffffffff80000000
	anywhere, nowhere = 1<<32 - 1, 1<<32 - 2 // in place of an offset
	// This bounds a long campaign's memory. A name that is forgotten is worked out again.
	maxRemembered = 1 << 19
)

// A Namer names the fields of one kernel. It remembers its answers, so that a
// field keeps its name from a prediction to its confirmation.
type Namer struct {
	sites    *messages.SiteTable
	layouts  *layouts
	mentions map[trace.PC][]string
	known    map[Place]*Field
	interned map[Field]*Field
}

// A Place has one field: a site touches the same whenever it touches the same
// offset of an object from the same allocation site.
type Place struct {
	site, allocatedAt trace.PC
	objectSize        uint32
	offset            uint32
}

// Hash is for small caches.
func (p Place) Hash() uint32 {
	const spread = 0x9e3779b1
	return (uint32(p.site)*spread + uint32(p.allocatedAt) + p.offset) * spread >> 16
}

// NewNamer returns a Namer that has seen no trace.
func NewNamer(sites *messages.SiteTable) *Namer {
	return &Namer{
		sites: sites, layouts: newLayouts(sites),
		mentions: map[trace.PC][]string{}, known: map[Place]*Field{}, interned: map[Field]*Field{{}: &unknown},
	}
}

var (
	memberAccess = regexp.MustCompile(`(?:->|\.)\s*([A-Za-z_]\w*)`)
	// A macro may be given a member by its bare name, as in COUNT(mp, reads).
	macroArgument = regexp.MustCompile(`\b[A-Z][A-Z0-9_]+\([^(),]*, *([a-z]\w*)[,)]`)
)

// mentionsAt returns the members that a site's line mentions, or the lines that it is inlined into.
func (n *Namer) mentionsAt(pc trace.PC) []string {
	names, known := n.mentions[pc]
	if !known {
		for _, frame := range n.sites.Frames(uint32(pc)) {
			members := memberAccess.FindAllStringSubmatch(frame.Text, -1)
			for _, match := range append(members, macroArgument.FindAllStringSubmatch(frame.Text, -1)...) {
				names = append(names, match[1])
			}
		}
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		n.mentions[pc] = names
	}
	return names
}

// A View is one valid trace with its objects.
type View struct {
	namer     *Namer
	trace     trace.Trace
	objects   *objects
	elections map[int32]*election
}

// NewView returns one for a valid trace, whose records it must then be given in order.
func (n *Namer) NewView(t trace.Trace) *View {
	if len(n.known) > maxRemembered {
		clear(n.known)
	}
	return &View{namer: n, trace: t, objects: newObjects(t), elections: map[int32]*election{}}
}

// Add takes in the next record.
func (v *View) Add(seq int, r *trace.Record) { v.objects.follow(seq, r) }

// Object returns the object that an access, a hold or a lock lies in.
func (v *View) Object(seq int) *Object { return &v.objects.all[v.objects.owner[seq]] }

// Touches yields the accesses, holds and locks in the object of one of them, the last first.
func (v *View) Touches(seq int) iter.Seq[int] { return v.objects.touches(v.objects.owner[seq]) }

// OnStack reports whether an access is to a stack.
func (v *View) OnStack(seq int) bool { return v.objects.onStack(seq, v.trace[seq].Addr) }

// Field names what an access, a hold or a lock touches. Equal Fields are one pointer.
func (v *View) Field(seq int) *Field { return v.remembered(v.placeOf(seq), seq) }

// LikelyPlace is for counting every access. On pages, which bring ever new offsets, it
// takes a site to touch the field that it did before. On stacks, where each name takes
// an election of its own and few are shared, it is nowhere.
func (v *View) LikelyPlace(seq int) Place {
	at := v.placeOf(seq)
	if addr := v.trace[seq].Addr; at.objectSize%pageSize == 0 && addr < kernelImage {
		if v.objects.onStack(seq, addr) {
			return Place{site: at.site, offset: nowhere}
		}
		at.offset = anywhere
	}
	return at
}

// LikelyField names an access's LikelyPlace.
func (v *View) LikelyField(seq int) *Field {
	if at := v.LikelyPlace(seq); at.offset != nowhere {
		return v.remembered(at, seq)
	}
	return &unknown
}

func (v *View) placeOf(seq int) Place {
	r, object := &v.trace[seq], v.Object(seq)
	if object.Alloc == None {
		return Place{site: r.PC, offset: uint32(r.Addr)}
	}
	return Place{r.PC, object.site, object.Size, uint32(r.Addr - object.Start)}
}

func (v *View) remembered(key Place, seq int) *Field {
	field := v.namer.known[key]
	if field == nil {
		field = v.namer.intern(v.name(seq))
		v.namer.known[key] = field
	}
	return field
}

var unknown Field

func (n *Namer) intern(f Field) *Field {
	if n.interned[f] == nil {
		n.interned[f] = &f
	}
	return n.interned[f]
}

func (v *View) name(seq int) Field {
	r := v.trace[seq]
	at := span{size: r.Size, mentioned: v.namer.mentionsAt(r.PC)}
	if r.Kind == trace.Lock || r.Kind == trace.SeqBegin {
		at.size = 1 // its Size is something else
	}
	if r.Addr >= kernelImage {
		return v.namer.layouts.global(r.Addr, at)
	}
	return v.namer.layouts.decide(v.candidates(seq), r.Addr, at)
}
