// Package index goes through a trace once, and then answers what every oracle asks of a record:
// who made it, from where, under which locks, and on which field of which object.
package index

import (
	"cmp"

	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/usage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Kernel is what has been worked out about one build's code, for the runs on one file system.
// It and its Runs are for one goroutine at a time.
type Kernel struct {
	FS    string
	Sites *messages.SiteTable

	namer   *fields.Namer
	uses    map[trace.PC]usage.Use
	sites   map[trace.PC]*Site
	derived memo
}

// A Site is what the source says about one pc. Every run asks for much the same ones.
type Site struct {
	Frames   []*messages.Frame
	Function string // that encloses it
	Location string // its file and line
}

// NewKernel returns a Kernel that has seen no trace.
func NewKernel(fs string, sites *messages.SiteTable) *Kernel {
	return &Kernel{
		FS: fs, Sites: sites, namer: fields.NewNamer(sites),
		uses: map[trace.PC]usage.Use{}, sites: map[trace.PC]*Site{}, derived: memo{},
	}
}

// Use says what the machine code does with the value that an access reads.
func (k *Kernel) Use(access trace.Record) usage.Use {
	use, known := k.uses[access.PC]
	if !known {
		use = usage.Of(k.Sites, uint32(access.PC), access.Size)
		k.uses[access.PC] = use
	}
	return use
}

// Site returns one that all callers share, and that none may change.
func (k *Kernel) Site(pc trace.PC) *Site {
	site := k.sites[pc]
	if site == nil {
		frames := k.Sites.Frames(uint32(pc))
		site = &Site{frames, cmp.Or(k.Sites.Function(uint32(pc)), "?"), messages.SourceFrame(frames).Location()}
		k.sites[pc] = site
	}
	return site
}
