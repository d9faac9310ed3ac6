package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
)

// remount holds the files to be after a mount what they were before the unmount.
func (in *inspection) remount() verdict {
	mount, after := in.log.Call(observed.Remount), in.log.Surveys[observed.Remount]
	// With checkpoints off, f2fs drops all changes at the unmount.
	if e := cmp.Or(in.undefined(), onlyIf(in.hasOption("checkpoint=disable"), noPromise)); e != "" {
		return verdict{exception: e}
	}
	if mount.Returned != observed.Never && mount.Result < 0 {
		return verdict{breach: failedMount("After an unmount", mount.Result, in.machine.Console())}
	}
	if after == nil {
		return verdict{exception: unfinished}
	}
	s := standard{excuses: within(in.storedPastEnd())}
	if len(in.references) == 0 && in.program.Any(effect.Stores) {
		in.pass(messages.ByRemount, pastEnd)
		s.excuses = within([]span{everywhere})
	}
	for _, path := range slices.Sorted(maps.Keys(after)) {
		breach := in.compare(path, after[path], []*observed.Node{in.final().At(path)}, s, "Before the unmount, it was")
		if breach == nil {
			continue
		}
		// Writeback that finds no space drops its pages, and the size on the disk then stays short of them.
		if in.isShortOfSpace() && (breach.Aspect == messages.AspectContents || breach.Aspect == messages.AspectSize) {
			return verdict{exception: refused}
		}
		breach.Text = "After a remount, " + breach.Text
		return verdict{breach: breach}
	}
	return verdict{}
}

func failedMount(when string, result int64, console string) *messages.Breach {
	return &messages.Breach{
		Kind: messages.KindDamagedImage, Aspect: messages.AspectMount, Number: result, Output: lastLines(console),
		Text: fmt.Sprintf("%s, the next mount fails with %s.", when, resultWord(result)),
	}
}

// fsck holds the image to be sound after an unmount. That is also where counts of blocks are judged.
func (in *inspection) fsck() verdict {
	if e := in.excusesImage(); e != "" {
		return verdict{exception: e}
	}
	if own := in.log.Call(trace.Recover); own.Result < 0 {
		return verdict{breach: failedMount("After the program's own power cut", own.Result, in.machine.Console())}
	}
	if !in.log.Call(trace.Unmount).Succeeded() {
		return verdict{exception: unfinished}
	}
	fsck := in.machine.Check()
	if in.log.Call(trace.Recover).Began != observed.Never {
		return in.judgeRecovered(messages.ByFsck, "After an unmount", fsck)
	}
	return in.judgeImage("After an unmount", fsck)
}

// excusesImage is for the programs that end in a recovery of their own, if the mount does not promise one.
func (in *inspection) excusesImage() exception {
	recovers := in.log.Call(trace.Recover).Began != observed.Never
	return cmp.Or(
		onlyIf(in.OwnImage, ownImage),
		onlyIf(recovers && in.terms().needsFsck || in.hasOption("checkpoint=disable"), noPromise))
}

// xfs_repair objects to what XFS leaves on purpose of an attribute that was being set as the power failed.
// That is its entry, or a new index with one leaf, whose hash older versions wrongly expect to exceed itself.
var (
	incompleteAttribute = regexp.MustCompile(`(?m)^attribute entry .* is INCOMPLETE$`)
	attributeHashes     = regexp.MustCompile(`(?m)^attribute block hashvalue inconsistency, expected > (\d+) / saw (\d+)$`)
)

// judgeRecovered follows a mount that has recovered, so the witness has had a say even if fsck has none.
func (in *inspection) judgeRecovered(witness, when string, fsck *messages.Fsck) verdict {
	hashes := attributeHashes.FindStringSubmatch(fsck.GetComplaint())
	if incompleteAttribute.MatchString(fsck.GetComplaint()) || hashes != nil && hashes[1] == hashes[2] {
		return verdict{exception: halfSet}
	}
	v := in.judgeImage(when, fsck)
	if v.exception == noVerdict {
		in.pass(witness, noVerdict)
		return verdict{}
	}
	return v
}

func (in *inspection) judgeImage(when string, fsck *messages.Fsck) verdict {
	switch {
	case fsck == nil || fsck.Inconclusive != "":
		return verdict{exception: noVerdict}
	case fsck.Complaint == "":
		return verdict{}
	}
	return verdict{breach: &messages.Breach{
		Kind: messages.KindDamagedImage, Aspect: messages.AspectImage, Output: fsck.Complaint, Fsck: in.Fsck,
		Text: fmt.Sprintf("%s, `%s` finds the image damaged.", when, strings.Join(in.Fsck, " ")),
	}}
}
