package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/marking"
	"github.com/fsrace/fsrace/analysis/report"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

const (
	// Two functions may race on more lines than one collision shows. Each round marks those of another.
	markingRounds = 5
	markingTries  = 12
)

// A draft is some files of a kernel tree, before and after their marking.
type draft struct{ before, after map[string]string }

// writePatch writes only a draft that a replay calls fixed.
func (x *exporter) writePatch(ctx context.Context, w io.Writer, entry finding.Entry) error {
	file, err := x.fileOf(ctx, x.store, entry)
	if err != nil {
		return err
	}
	d, race := draft{map[string]string{}, map[string]string{}}, entry.Race
	for range markingRounds {
		if err := x.mark(ctx, d, race); err != nil {
			return err
		}
		replayed, err := x.replayDraft(ctx, file, d)
		switch {
		case err != nil:
			return err
		case replayed.Verdict == verdict.Fixed:
			return report.Report{Entry: entry}.WritePatch(w, d.diff())
		case replayed.Recurrence == nil:
			return fmt.Errorf("the replay of this draft is %s, since %s:\n%s",
				replayed.Verdict, replayed.Reason, d.diff())
		}
		race = replayed.Recurrence.Race
	}
	return fmt.Errorf("%s still races with this draft, so mark the rest by hand:\n%s", entry.Id, d.diff())
}

func (x *exporter) mark(ctx context.Context, d draft, race *messages.Race) (err error) {
	for _, side := range marking.Plain(race) {
		name := messages.SourceFrame(side.Stack).File
		if _, read := d.before[name]; !read {
			if d.before[name], err = x.host().ReadSource(ctx, x.Kernel, name); err != nil {
				return BadInput(err)
			}
			d.after[name] = d.before[name]
		}
		if d.after[name], err = marking.Mark(d.after[name], race.Field, side); err != nil {
			return BadInputf("no patch can be drafted, since %w: "+
				"mark it by hand, and check that with `fsrace replay`", err)
		}
	}
	return nil
}

func (x *exporter) replayDraft(ctx context.Context, file *messages.RaceFile, d draft) (verdict.Replayed, error) {
	target, err := x.recall(file.Campaign)
	if err != nil {
		return verdict.Replayed{}, err
	}
	kernel := Kernel{Source: x.Kernel}
	kernel.Diffs = []vmhost.Diff{{Name: "the draft", Text: d.diff()}}
	guest, err := x.Build(ctx, kernel, target.FileSystem)
	if err != nil && ctx.Err() == nil {
		err = errors.Join(err, fmt.Errorf("that was with this draft:\n%s", d.diff()))
	}
	if err != nil {
		return verdict.Replayed{}, err
	}
	return x.Judge(ctx, file, guest, markingTries)
}

func (d draft) diff() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d.after)) {
		text.Write(diff.Diff("a/"+name, []byte(d.before[name]), "b/"+name, []byte(d.after[name])))
	}
	return text.String()
}
