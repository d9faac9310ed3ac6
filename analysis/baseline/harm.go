package baseline

import (
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/textfile"
)

// A harm is a finding of any kind but a data race. Its title is all that identifies it.
type harm struct {
	kind, fs  string
	signature crash.Signature
}

// harmOf leaves out each # of the title, which would start a remark.
func harmOf(kind, fs, title string, sites *messages.SiteTable) harm {
	return harm{kind, fs, crash.SignatureOf(strings.ReplaceAll(textfile.Plain(title), "#", ""), sites)}
}

// covers takes a deadlock for the hang in the same functions, as which earlier releases wrote it down.
func (h harm) covers(found harm, sites *messages.SiteTable) bool {
	waiters, isDeadlock := strings.CutPrefix(string(found.signature), "deadlock in ")
	if isDeadlock && h.kind == messages.KindCrash {
		found.kind, found.signature = h.kind, crash.Signature("hang in "+waiters)
	}
	return h.kind == found.kind && h.fs == found.fs && h.signature.Covers(found.signature, sites)
}

func (b *Baseline) addHarm(h harm, note string) { b.harms[h] = joinNotes(b.harms[h], note) }

// SetBuild notes the id of the build that the baseline is of.
func (b *Baseline) SetBuild(id string) {
	b.init()
	b.builds = map[string]bool{id: true}
}

// suspectHarm goes by the build and not by functions. A change can do harm anywhere, even one to data alone.
func (b *Baseline) suspectHarm(entry finding.Entry, sites *messages.SiteTable, changed []string) verdict.Suspect {
	found := harmOf(entry.Kind, entry.Fs, entry.Title, sites)
	s := verdict.Suspect{
		Harmful: true, Absent: true,
		Unchanged: b.builds[entry.Campaign.Kernel] || len(b.builds) == 0 && len(changed) == 0,
	}
	for known := range b.harms {
		if known.covers(found, sites) {
			s.InBase = true
		}
	}
	return s
}
