package scene

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/usage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Kernel is what has been worked out about one kernel's code.
type Kernel struct {
	Sites      *messages.SiteTable
	namer      *fields.Namer
	uses       map[trace.PC]usage.Use
	sites      map[trace.PC]*site
	statistics map[string]bool // by the field's name
}

// A site is what the source says about one pc. Every run asks for much the same ones.
type site struct {
	frames                     []*messages.Frame
	function, line             string
	tolerant                   bool
	triesBitLock, dropsBitLock bool
}

// NewKernel returns a Kernel that has seen no trace.
func NewKernel(sites *messages.SiteTable) *Kernel {
	return &Kernel{sites, fields.NewNamer(sites), map[trace.PC]usage.Use{}, map[trace.PC]*site{}, map[string]bool{}}
}

func (k *Kernel) use(r trace.Record) usage.Use {
	use, known := k.uses[r.PC]
	if !known {
		use = usage.Of(k.Sites, uint32(r.PC), r.Size)
		k.uses[r.PC] = use
	}
	return use
}

func (k *Kernel) siteAt(pc trace.PC) *site {
	if s := k.sites[pc]; s != nil {
		return s
	}
	frames := k.Sites.Frames(uint32(pc))
	k.sites[pc] = &site{
		frames: frames, function: cmp.Or(k.Sites.Function(uint32(pc)), "?"), line: messages.SourceFrame(frames).Location(),
		tolerant:     slices.ContainsFunc(frames, func(f *messages.Frame) bool { return f.Inlined && tolerantName.MatchString(f.Function) }),
		triesBitLock: isIn(frames, "test_and_set_bit_lock"),
		dropsBitLock: isIn(frames, "clear_bit_unlock", "__clear_bit_unlock"),
	}
	return k.sites[pc]
}

func isIn(frames []*messages.Frame, functions ...string) bool {
	return slices.ContainsFunc(frames, func(f *messages.Frame) bool { return slices.Contains(functions, f.Function) })
}

func (k *Kernel) isStatistic(field string) bool {
	is, known := k.statistics[field]
	if !known {
		is = statisticName.MatchString(field)
		k.statistics[field] = is
	}
	return is
}
