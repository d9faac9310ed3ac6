package verdict

import (
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

// FileOf returns all that Replay needs of a finding. It takes the sites of the finding's
// own kernel, to tell the lines that a later one adds from those that were there.
func FileOf(entry finding.Entry, sites *messages.SiteTable) *messages.RaceFile {
	quarry := analysis.Describe(entry.Finding, sites)
	if !hasLeads(quarry) {
		quarry.Places = analysis.PlacesOf(sites, entry.Schedule, entry.Smallest().Schedule)
		// The whole program may have had other faults, and it is the smallest that has to clear a kernel.
		quarry.FailedAllocation = analysis.FailedAllocation(entry.Smallest())
	}
	file := &messages.RaceFile{Campaign: entry.Campaign, Minimised: entry.Minimised, Quarry: quarry}
	file.SetFound(entry.Finding)
	return file
}
