package jobs

import (
	"context"

	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// CheckDiffs fails if a kernel's diffs do not apply to its source. It builds nothing.
func (e *Env) CheckDiffs(ctx context.Context, k Kernel) error {
	return e.host().CheckDiffs(ctx, k.Source, e.options(k, vmhost.FileSystem{}))
}

// MinimisedFile minimises one of the plan's findings, unless its campaign has, and returns what `export` would write.
func (p *Plan) MinimisedFile(
	ctx context.Context, store *storage.Store, entry finding.Entry,
) (*messages.RaceFile, error) {
	if err := p.env.minimise(ctx, store, &entry); err != nil {
		return nil, err
	}
	return p.File(entry)
}

// File returns the race file of one of the plan's findings as it stands.
func (p *Plan) File(entry finding.Entry) (*messages.RaceFile, error) {
	file := verdict.FileOf(entry, p.Sites)
	return file, p.env.host().Pack(file)
}

// Judge says what `replay` would of a finding in a guest, given how many new delays to search under.
func (e *Env) Judge(
	ctx context.Context, file *messages.RaceFile, guest *vmhost.Guest, tries int,
) (result verdict.Replayed, err error) {
	target, err := e.recall(file.Campaign)
	if err != nil {
		return result, err
	}
	session, err := runner.Start(ctx, guest, target.FileSystem)
	if err != nil {
		return result, err
	}
	defer session.Close()
	r := replayer{e, ReplayOptions{Times: 1, Tries: tries}, func(replayed Replayed) error {
		result = replayed.Replayed
		return nil
	}}
	err = r.replayOne(ctx, guest, session, subject{RaceFile: file})
	return result, err
}
