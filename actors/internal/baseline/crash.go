package baseline

import (
	"strings"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/textfile"
)

type crash struct {
	fs        string
	signature analysis.Signature
}

// crashOf leaves out each # of the title, which would start a remark.
func crashOf(fs, title string, sites *messages.SiteTable) crash {
	return crash{fs, analysis.SignatureOf(strings.ReplaceAll(textfile.Plain(title), "#", ""), sites)}
}

func (b *Baseline) addCrash(c crash, note string) { b.crashes[c] = joinNotes(b.crashes[c], note) }

// AddCrash notes a crash of the kernel that has these sites.
func (b *Baseline) AddCrash(fs, title string, sites *messages.SiteTable) {
	b.init()
	b.addCrash(crashOf(fs, title, sites), "")
}

// SetBuild notes the id of the build that the baseline is of.
func (b *Baseline) SetBuild(id string) {
	b.init()
	b.builds = map[string]bool{id: true}
}

// BlameCrash holds a campaign's crash against the baseline, given its kernel's sites and changed functions. A change
// can make the kernel fail anywhere, even one to data alone, so only an unchanged kernel's crash was overlooked.
func (b *Baseline) BlameCrash(
	in *messages.Campaign, title string, sites *messages.SiteTable, changed []string,
) hunt.Blame {
	found := crashOf(in.Fs, title, sites)
	for known := range b.crashes {
		if known.fs == found.fs && known.signature.Covers(found.signature, sites) {
			return hunt.Old
		}
	}
	if b.builds[in.Kernel] || len(b.builds) == 0 && len(changed) == 0 {
		return hunt.Overlooked
	}
	return hunt.NewCrash
}
