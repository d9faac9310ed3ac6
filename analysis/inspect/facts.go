package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

// A fact is one thing about a path, other than its contents. Each is judged by itself.
type fact struct{ aspect, name string }

type value struct {
	number int64
	bytes  string
}

// numberFacts have the plainest breach first.
var numberFacts = []fact{
	{aspect: messages.AspectError}, {aspect: messages.AspectType}, {aspect: messages.AspectSize},
	{aspect: messages.AspectMode}, {aspect: messages.AspectOwner}, {aspect: messages.AspectLinks},
}

// factsOf returns each that any of some nodes has.
func factsOf(nodes ...*observed.Node) []fact {
	named := map[fact]bool{}
	isWhole := !slices.ContainsFunc(nodes, func(n *observed.Node) bool { return n.Unread })
	for _, n := range nodes {
		for name := range n.Attributes {
			named[fact{messages.AspectAttribute, name}] = true
		}
		for _, name := range n.Names {
			named[fact{messages.AspectEntry, name}] = isWhole
		}
	}
	maps.DeleteFunc(named, func(_ fact, known bool) bool { return !known })
	return slices.Concat(numberFacts, slices.SortedFunc(maps.Keys(named), func(a, b fact) int {
		return cmp.Or(cmp.Compare(a.aspect, b.aspect), cmp.Compare(a.name, b.name))
	}))
}

func (f fact) of(n *observed.Node) value {
	switch f.aspect {
	case messages.AspectError:
		return value{number: int64(n.Error)}
	case messages.AspectType:
		return value{number: int64(n.Type())}
	case messages.AspectSize:
		return value{number: n.Contents.Size}
	case messages.AspectMode:
		return value{number: int64(n.Mode &^ unix.S_IFMT)}
	case messages.AspectOwner:
		return value{number: int64(n.User)<<32 | int64(n.Group)}
	case messages.AspectLinks:
		return value{number: int64(n.Links)}
	case messages.AspectAttribute:
		if bytes, has := n.Attributes[f.name]; has {
			return value{int64(len(bytes)), bytes}
		}
	case messages.AspectEntry:
		times := 0
		for _, name := range n.Names {
			if name == f.name {
				times++
			}
		}
		if times > 0 {
			return value{number: int64(times)}
		}
	}
	return value{number: messages.Missing}
}

// A standard is what some nodes are held to.
type standard struct {
	between  bool                    // a size or a link count may lie between those that are allowed
	rounded  bool                    // and a size may be that of the whole pages
	skips    func(f fact) bool       // if not nil, the facts that are not judged
	excuses  func(offset int64) bool // likewise the bytes
	orZeroed bool                    // a byte may be zero if a file was too short to have it
}

// compare returns the first way in which a node is like none of those that are allowed, or nil. The breach's text
// lacks its first words, which say when. Its second sentence starts with should.
func (in *inspection) compare(
	path string, seen *observed.Node, allowed []*observed.Node, s standard, should string,
) *messages.Breach {
	if slices.ContainsFunc(allowed, func(n *observed.Node) bool { return n.Error != 0 }) {
		return nil // there is no telling what it should be
	}
	for _, f := range factsOf(append(allowed, seen)...) {
		got, wanted := f.of(seen), valuesOf(f, allowed)
		isCount := f.aspect == messages.AspectSize || f.aspect == messages.AspectLinks
		isBetween := s.between && isCount && liesBetween(got, wanted)
		if s.rounded && f.aspect == messages.AspectSize {
			isBetween = isBetween || slices.ContainsFunc(wanted, func(v value) bool { return roundUp(v.number) == got.number })
		}
		if slices.Contains(wanted, got) || isBetween || s.skips != nil && s.skips(f) {
			continue
		}
		return &messages.Breach{
			Kind: messages.KindDataLoss, Aspect: f.aspect, Path: path, Name: f.name, Number: got.number,
			Sample: sample([]byte(got.bytes)),
			Text:   fmt.Sprintf("%s %s. %s %s.", f.subject(path), in.state(f, got), should, in.states(f, wanted)),
		}
	}
	var contents []observed.Contents
	for _, n := range allowed {
		if n.Unread || seen.Unread {
			return nil
		}
		contents = append(contents, n.Contents)
	}
	wrong, found := firstWrong(seen.Contents, contents, s)
	if !found {
		return nil
	}
	bytes := seen.Contents.Read(wrong.from, min(wrong.to, wrong.from+sampleSize))
	return &messages.Breach{
		Kind: messages.KindDataLoss, Aspect: messages.AspectContents, Path: path, Offset: wrong.from, Sample: bytes,
		Text: fmt.Sprintf("%s of %q %s. %s %s.",
			wrong, path, wrong.are(in.origin(bytes)), should, in.origins(contents, wrong)),
	}
}

func valuesOf(f fact, nodes []*observed.Node) (values []value) {
	for _, n := range nodes {
		if v := f.of(n); !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values
}

func liesBetween(v value, others []value) bool {
	return slices.ContainsFunc(others, func(o value) bool { return o.number <= v.number }) &&
		slices.ContainsFunc(others, func(o value) bool { return o.number >= v.number })
}

// firstWrong returns the first stretch of bytes that none of the allowed contents has in that place.
// Two stamps mostly have some bytes in common, and those do not end it.
func firstWrong(seen observed.Contents, allowed []observed.Contents, s standard) (wrong span, found bool) {
	pages := slices.Collect(maps.Keys(seen.Pages))
	for _, a := range allowed {
		pages = slices.AppendSeq(pages, maps.Keys(a.Pages))
		if a.Size < seen.Size {
			pages = append(pages, a.Size/observed.PageSize) // where zeros are wrong that no page of either holds
		}
	}
	slices.Sort(pages)
	for _, number := range slices.Compact(pages) {
		start, end := number*observed.PageSize, min((number+1)*observed.PageSize, seen.Size)
		isSame := func(a observed.Contents) bool { return a.Size >= end && *a.Page(number) == *seen.Page(number) }
		if slices.ContainsFunc(allowed, isSame) {
			continue
		}
		for at := start; at < end; at++ {
			switch isWrong := !s.allows(seen, allowed, at); {
			case found && at >= wrong.to+stampSize:
				return wrong, true
			case found && isWrong:
				wrong.to = at + 1
			case isWrong:
				wrong, found = span{at, at + 1}, true
			}
		}
	}
	return wrong, found
}

func (s standard) allows(seen observed.Contents, allowed []observed.Contents, at int64) bool {
	number, within := at/observed.PageSize, at%observed.PageSize
	got := seen.Page(number)[within]
	return s.excuses != nil && s.excuses(at) || slices.ContainsFunc(allowed, func(a observed.Contents) bool {
		return (at < a.Size || s.orZeroed) && a.Page(number)[within] == got
	})
}

func within(spans []span) func(offset int64) bool {
	return func(offset int64) bool { return slices.ContainsFunc(spans, func(s span) bool { return s.has(offset) }) }
}
