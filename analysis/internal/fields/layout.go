package fields

import (
	"slices"
	"sort"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Field is a place in memory by its name. The zero Field is an unknown place.
type Field struct {
	Name   string           // such as inode.i_size, inode.i_lru.next or a global's name
	Outer  string           // Name as far as its first member, such as inode.i_lru
	Member *messages.Member // the one that Outer ends in
}

// A small struct from the kernel's common headers that others embed, such as
// list_head or timespec64, says nothing of what a field is for. Names start from
// the struct around it.
const genericMembers = 10

// layouts is the site table's types, indexed.
type layouts struct {
	structs  []*messages.Struct
	globals  []*messages.Member
	generic  []bool
	byName   map[string][]placed // the members of all structs that are not generic
	everyday map[string]bool     // the names of the members of those that are
}

// A placed member is one of a struct, or of an anonymous struct or union within it.
type placed struct {
	*messages.Member
	of     uint32
	offset uint32
}

func newLayouts(sites *messages.SiteTable) *layouts {
	l := &layouts{
		structs: sites.Structs, globals: sites.Globals, byName: map[string][]placed{}, everyday: map[string]bool{},
	}
	// A struct may be a member with no name, as -fms-extensions allows. Its members then count as the outer one's.
	embedded, anonymous := make([]bool, len(l.structs)), make([]bool, len(l.structs))
	for _, s := range l.structs {
		for _, m := range s.Members {
			embedded[m.Type] = true
			anonymous[m.Type] = anonymous[m.Type] || m.Name == ""
		}
	}
	for i, s := range l.structs {
		common := slices.ContainsFunc(s.Members, func(m *messages.Member) bool {
			return strings.HasPrefix(m.Declaration.GetFile(), "include/")
		})
		unnamed := s.Name == "" || anonymous[i]
		l.generic = append(l.generic, unnamed || len(s.Members) <= genericMembers && common && embedded[i])
		if !l.generic[i] {
			l.index(uint32(i), s, 0)
		} else if !unnamed {
			for _, m := range s.Members {
				l.everyday[m.Name] = true
			}
		}
	}
	return l
}

func (l *layouts) index(of uint32, s *messages.Struct, offset uint32) {
	for _, m := range s.Members {
		if m.Name != "" {
			l.byName[m.Name] = append(l.byName[m.Name], placed{m, of, offset + m.Offset})
		}
		if inner := l.structs[m.Type]; (inner.Name == "" || m.Name == "") && m.Stride == 0 {
			l.index(of, inner, offset+m.Offset)
		}
	}
}

// A span is some bytes of a struct, and the members that the source mentions there.
type span struct {
	offset, size uint32
	mentioned    []string
}

func (s span) overlaps(m *messages.Member) bool {
	flexible := m.Size == 0 && m.Stride > 0
	return s.offset+s.size > m.Offset && (flexible || s.offset < m.Offset+m.Size)
}

// within returns the span as the member's own type sees it.
func (s span) within(m *messages.Member) span {
	s.offset -= min(s.offset, m.Offset)
	if m.Stride > 0 {
		s.offset %= m.Stride
	}
	return s
}

// global names the variable at an address of the kernel's image, or its member.
func (l *layouts) global(addr trace.Addr, at span) Field {
	at.offset = uint32(addr)
	i := sort.Search(len(l.globals), func(i int) bool { return l.globals[i].Offset > at.offset })
	if i == 0 || !at.overlaps(l.globals[i-1]) {
		return Field{}
	}
	return l.enter(Field{}, l.globals[i-1], at)
}

// member names a span of a struct that is not generic.
func (l *layouts) member(of uint32, at span) Field {
	s := l.structs[of]
	if m := l.pick(s, at); m != nil {
		if f := l.enter(Field{Name: s.Name}, m, at); f.Member != nil {
			return f
		}
	}
	return Field{}
}

// enter extends a name by a member, and by what lies at the span within that.
func (l *layouts) enter(f Field, m *messages.Member, at span) Field {
	if m.Name != "" {
		f.Name = strings.TrimPrefix(f.Name+"."+m.Name, ".")
		if m.Stride > 0 {
			f.Name += "[]"
		}
		if f.Member == nil {
			f.Outer, f.Member = f.Name, m
		}
	}
	inner, at := l.structs[m.Type], at.within(m)
	// A wrapper, such as atomic_t or kuid_t, adds nothing to the name.
	if m.Name != "" && len(inner.Members) == 1 && inner.Members[0].Type == 0 {
		return f
	}
	if m.Type != 0 && !l.generic[m.Type] {
		if own := l.member(m.Type, at); own.Member != nil {
			return own
		}
	} else if next := l.pick(inner, at); next != nil {
		return l.enter(f, next, at)
	}
	return f
}

// pick chooses the member at a span. Where a union or bit fields offer several,
// the source decides. It returns nil for a span that covers several in a row.
func (l *layouts) pick(s *messages.Struct, at span) *messages.Member {
	there := make([]*messages.Member, 0, 8)
	for _, m := range s.Members {
		if at.overlaps(m) {
			there = append(there, m)
		}
	}
	fits := func(m *messages.Member) bool {
		return m.Offset <= at.offset && (m.Size == 0 || at.offset+at.size <= m.Offset+m.Size)
	}
	for _, good := range []func(*messages.Member) bool{
		func(m *messages.Member) bool { return (fits(m) || at.size <= 8) && l.mentions(m, at) },
		func(m *messages.Member) bool { return fits(m) && l.mentionsWithin(m, at) },
		func(m *messages.Member) bool { return len(there) == 1 && m.BitField },
		func(m *messages.Member) bool { return fits(m) && !m.BitField },
	} {
		if i := slices.IndexFunc(there, good); i >= 0 {
			return there[i]
		}
	}
	return nil
}

func (l *layouts) mentions(m *messages.Member, at span) bool {
	if m.Name != "" {
		return slices.Contains(at.mentioned, m.Name)
	}
	return l.anyWithin(m, at, l.mentions)
}

// mentionsWithin is for code that has a pointer to the member, and so names only what lies in it.
func (l *layouts) mentionsWithin(m *messages.Member, at span) bool {
	return l.anyWithin(m, at, l.mentions) || l.anyWithin(m, at, l.mentionsWithin)
}

func (l *layouts) anyWithin(m *messages.Member, at span, holds func(*messages.Member, span) bool) bool {
	at = at.within(m)
	return slices.ContainsFunc(l.structs[m.Type].Members, func(inner *messages.Member) bool {
		return at.overlaps(inner) && holds(inner, at)
	})
}
