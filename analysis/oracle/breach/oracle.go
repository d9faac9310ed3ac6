// Package breach has the oracles of wrong results, lost data and damaged images. Package inspect has
// judged the run by then, since that takes further runs. These say where in the kernel the switch was.
package breach

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/prose"
	"github.com/fsrace/fsrace/messages/trace"
)

// An Oracle takes the breaches of one kind.
type Oracle struct {
	oracle.WitnessOnly
	Of string
}

// Kind is "wrong-result", "data-loss" or "damaged-image".
func (o Oracle) Kind() string { return o.Of }

// Witness returns a finding for each breach, unless the run seeks a known one. Such a
// run is not repeated to learn what its breaches need, so they would get titles of their own.
func (o Oracle) Witness(run *index.Run, wanted oracle.Filter) (findings []*messages.Finding) {
	if run.Request.GetQuarry() != nil {
		return nil
	}
	for _, b := range Of(run) {
		if f := newFinding(run, b); b.Kind == o.Of && wanted(f) {
			findings = append(findings, f)
		}
	}
	return findings
}

// Of returns the breaches of a run, less those that its trace excuses.
func Of(run *index.Run) []*messages.Breach {
	return slices.DeleteFunc(slices.Clone(run.Inspected.GetBreaches()), func(b *messages.Breach) bool {
		return b.NeedsSmallFolios && hasLargeFolios(run)
	})
}

// hasLargeFolios looks for several pages that were allocated as one, and then unlocked. It
// needs no stack, which the head of an intrusion lacks. Pages have two records: their memory, and their struct page.
func hasLargeFolios(run *index.Run) bool {
	large, awaitsStruct := map[trace.Addr]bool{}, map[trace.ContextID]bool{}
	for seq := range run.Trace {
		switch r := &run.Trace[seq]; {
		case r.Kind == trace.Alloc:
			large[r.Addr] = awaitsStruct[r.Context]
			awaitsStruct[r.Context] = r.Size > observed.PageSize && uint64(r.Addr)%uint64(r.Size) == 0
		case r.Kind == trace.Unlock && index.IsFolioLock(r) && large[r.Addr]:
			return true
		}
	}
	return false
}

// newFinding names one by the calls that met, and not by the park's site: most gaps span several sites.
func newFinding(run *index.Run, b *messages.Breach) *messages.Finding {
	f := &messages.Finding{
		Kind: b.Kind, Fs: run.FS, Title: signature(b, run.Request.GetProgram()), Confirmed: true, Breach: b,
	}
	if len(b.RareCalls) > 0 {
		f.Title += ", with " + listOf(b.RareCalls)
	} else if b.Reordered && b.Kind == messages.KindDataLoss {
		f.Title += ", with reordered writes"
	}
	if parks := run.Parks(); len(parks) > 0 && !b.Unforced {
		last := parks[len(parks)-1]
		victim := family(victimAt(run, last))
		if run.Trace[last].ParksRequest() {
			victim = "the I/O of " + victim
		}
		f.Title += ", if " + victim + " is parked"
		if len(b.Intruders) > 0 {
			f.Title += " for " + listOf(b.Intruders)
		} else if slices.ContainsFunc(run.Request.Schedule.Parks(), (*messages.Hold).GetIntoUnmount) {
			f.Title += " for the unmount"
		}
		for _, park := range parks {
			site := messages.CallerFrame(run.Stack(park))
			f.Sites, f.Functions = append(f.Sites, site), append(f.Functions, site.Function)
		}
	}
	f.Id = messages.ID(run.FS, f.Title)
	f.Group = f.Id
	f.SetRun(run.Request)
	return f
}

// victimAt returns the name of the call that a Park record is in, or else of the one in whose turn it was armed.
func victimAt(run *index.Run, park int) string {
	calls, call := run.Request.Program.Calls, run.Context(park).Call
	if call == nil || int(*call) >= len(calls) {
		parks := run.Request.Schedule.Parks()
		call = &parks[min(int(run.Trace[park].Size), len(parks)-1)].Call
	}
	return calls[*call].Name
}

// families has the calls that are forms of another.
var families = map[string]string{
	"fdatasync": "fsync", "aio_fsync": "fsync", "uring_fsync": "fsync", "msync": "fsync", "syncfs": "sync",
	"pwrite": "write", "pwritev2": "write", "write_many": "write", "splice_write": "write",
	"pread": "read", "preadv2": "read", "splice_read": "read", "ftruncate": "truncate", "uring_fallocate": "fallocate",
	"fsetxattr": "setxattr", "fgetxattr": "getxattr", "fremovexattr": "removexattr", "fstat": "stat", "lstat": "stat",
}

func family(call string) string { return cmp.Or(families[call], call) }

func listOf(calls []string) string {
	var names []string
	for _, name := range calls {
		names = append(names, family(name))
	}
	return prose.List(slices.Compact(slices.Sorted(slices.Values(names))))
}

var occasions = map[string]string{
	messages.ByProvenance: "after the calls", messages.ByErrors: "after the calls",
	messages.BySerialOrders: "after the calls", messages.ByRemount: "after a remount",
	messages.ByPowerCut: "after a power cut", messages.ByFsck: "after an unmount",
}

// The starts of the signatures of the breaches that need neither a serial order nor fsck.
const (
	failedMount = "failed mount "
	freeSpace   = "free space shown"
)

// signature is the same for a breach in any program and any build.
func signature(b *messages.Breach, program *messages.Program) string {
	what := "wrong " + b.Aspect
	switch {
	case b.Aspect == messages.AspectImage:
		return fmt.Sprintf("damaged image %s: %s", occasions[b.Witness], complaint(b.Output))
	case b.Aspect == messages.AspectMount && b.Number < 0 && strings.TrimSpace(b.Output) != "":
		said := strings.TrimSpace(furtherDisk.ReplaceAllString(lastWord.ReplaceAllString(b.Output, ""), "fsrace"))
		return failedMount + occasions[b.Witness] + ": " + complaint(said[strings.LastIndex(said, "\n")+1:])
	case b.Aspect == messages.AspectMount:
		return failedMount + occasions[b.Witness]
	case b.Aspect == messages.AspectError:
		what = "unreadable file"
	case b.Aspect == messages.AspectType || b.Aspect == messages.AspectEntry:
		what = "wrong name"
	case b.Aspect == messages.AspectContents && b.Sample[0] == observed.Poison:
		what = freeSpace
	}
	if b.Call != nil {
		return what + " from " + family(program.Calls[*b.Call].Name)
	}
	return what + " " + occasions[b.Witness]
}

var (
	// What the four tools print of a sound image too.
	chatter = regexp.MustCompile(`(?i)^$|^(\S+: exit status|e2fsck \d|pass \d|phase \d|\[\d/\d\]|- |info:|` +
		`opening|checking|uuid:|cache and super|cannot get host|repair may fail|the image and the host|` +
		`inode \d+ extent tree .* could be (shorter|narrower)|` +
		`(from |to )?"linux version|\[fsck\].*(\[ok\.\.\]|%|check \d))`)
	// btrfs ends every failed mount so, and goes by the name of whichever disk it saw last.
	lastWord    = regexp.MustCompile(`\n.*: open_ctree failed.*`)
	furtherDisk = regexp.MustCompile(`fsrace\d`)
	particulars = regexp.MustCompile(`'[^']*'|"[^"]*"|\B/\S*|\b(0x)?[0-9a-f]*[0-9][0-9a-f]*\b`)
)

// complaint returns the first line of fsck's that is one, without its numbers and names.
func complaint(output string) string {
	const most = 80
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); !chatter.MatchString(line) {
			line, _, _ = strings.Cut(line, ":  ") // a list follows
			words := []rune(strings.Join(strings.Fields(particulars.ReplaceAllString(line, "N")), " "))
			return strings.TrimSuffix(string(words[:min(len(words), most)]), ". Fix? no")
		}
	}
	return "fsck fails"
}

// Describe names it by what was wrong and when, and its place by the functions of its parks.
func (Oracle) Describe(found *messages.Finding, _ *messages.SiteTable) *messages.Quarry {
	return &messages.Quarry{
		Race: found.Id, Title: found.Title, Signature: signature(found.Breach, found.Program),
		Witness: found.Breach.GetWitness(), Reordered: found.Breach.GetReordered(),
	}
}

// Seek takes a run to have come to the place if the witness had its say.
// A witness stops at its first breach, so another may hide the one that is sought.
func (Oracle) Seek(run *index.Run, quarry *messages.Quarry) *messages.Sighting {
	breaches := Of(run)
	for _, b := range breaches {
		if signature(b, run.Request.Program) == quarry.Signature {
			again := newFinding(run, b)
			again.Id, again.Group, again.Title = quarry.Race, quarry.Race, quarry.Title
			return &messages.Sighting{Finding: again, Reached: []bool{true}}
		}
	}
	if len(breaches) > 0 {
		return &messages.Sighting{Reached: []bool{false}, OtherBreach: signature(breaches[0], run.Request.Program)}
	}
	return &messages.Sighting{Reached: []bool{wouldShow(run.Inspected, quarry)}}
}

// wouldShow reports whether the witness has judged the part of a run in which the quarry was wrong.
func wouldShow(inspected *messages.Inspected, quarry *messages.Quarry) bool {
	had := func(exception string) bool {
		return slices.Contains(inspected.GetUnjudged(), quarry.Witness+": "+exception)
	}
	switch {
	case !slices.Contains(inspected.GetJudged(), quarry.Witness):
		return false
	case strings.HasPrefix(quarry.Signature, failedMount), strings.HasPrefix(quarry.Signature, freeSpace):
		return true
	case quarry.Kind == messages.KindDamagedImage:
		return !had(messages.NoVerdict)
	default:
		return !had(messages.NoSerialOrder) && !had(messages.Refusal)
	}
}
