// Package jobs is what fsrace's commands do: fuzz, replay, check, export and the rest. A job takes
// its options as a struct and returns its result as a value, so a test can call it as a command does.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/vmhost"
)

// Progress is where a job tells the user how it stands. It must be safe for concurrent use.
type Progress interface {
	// Update says how a step stands. What comes before a colon names the step.
	Update(line string)
	// Note says something that is to stay.
	Note(line string)
}

// An Env is where jobs work.
type Env struct {
	Workdir string
	Cache   string

	Suppressions string // a file; by default the work folder's, if it has one
	Profile      string // if set, findings are read from its campaigns alone
	Config       string // a file that adds file systems or profiles
	Module       string // the folder of a file system from outside the tree

	NATS, ClickHouse access.Service // one that has a URL takes the place of the work folder's own
	Reader           string         // a file of credentials for users' queries to that ClickHouse
	Cluster          string         // one of that ClickHouse's, which is to hold the traces

	Progress Progress
}

func (e *Env) host() vmhost.Host {
	return vmhost.Host{Cache: e.Cache, Kept: storage.KeptDir(e.Workdir), Progress: e.Progress.Update}
}

// Whether to make a work folder that is missing.
const (
	Existing = false
	Create   = true
)

func (e *Env) storageOptions(create bool) storage.Options {
	return storage.Options{
		Dir: e.Workdir, Create: create, Cache: e.Cache, Progress: e.Progress.Update,
		NATS: e.NATS, ClickHouse: e.ClickHouse, Reader: e.Reader, Cluster: e.Cluster, Format: corpus.Format,
	}
}

// Open opens the work folder.
func (e *Env) Open(ctx context.Context, create bool) (*storage.Store, error) {
	return e.open(ctx, e.storageOptions(create))
}

func (e *Env) open(ctx context.Context, options storage.Options) (*storage.Store, error) {
	store, err := storage.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := e.keepCopies(ctx, store); err != nil {
		e.Progress.Note(err.Error()) // the cache still has them, and a full disk must not keep anyone from reading
	}
	return store, nil
}

// keepCopies has the work folder keep what its campaigns need of the cache. It does so at every opening, since the
// folder may have moved, or its campaigns may have begun on another host or without such copies.
func (e *Env) keepCopies(ctx context.Context, store *storage.Store) error {
	if !store.HasWritableFolder() {
		return nil
	}
	campaigns, err := store.Bus.Campaigns(ctx)
	for _, campaign := range campaigns {
		err = cmp.Or(err, e.host().Keep(campaign))
	}
	return err
}

// UntilStopped opens the work folder for a job that ctx is meant to end, and so takes that for no error.
func (e *Env) UntilStopped(ctx context.Context, create bool, use func(context.Context, *storage.Store) error) error {
	store, err := e.Open(ctx, create)
	if err != nil {
		return err
	}
	defer store.Close()
	served, unwatch := store.Watch(ctx)
	defer unwatch()
	switch err := use(served, store); {
	case ctx.Err() != nil:
		return nil
	case served.Err() != nil:
		return fmt.Errorf("%w: run the command again", storage.ErrLost)
	default:
		return err
	}
}

// WithFindings opens the work folder for as long as use takes, and reads the findings of its campaigns.
// The store has no traces.
func (e *Env) WithFindings(ctx context.Context, use func(*storage.Store, *query.Findings) error) error {
	suppressions, err := e.ReadSuppressions()
	if err != nil {
		return err
	}
	options := e.storageOptions(Existing)
	options.WithoutTraces = true
	store, err := e.open(ctx, options)
	if err != nil {
		return err
	}
	defer store.Close()
	campaigns, err := campaignsWith(ctx, store, e.Profile)
	if err != nil {
		return err
	}
	findings, err := query.ReadFindings(ctx, store, suppressions, campaigns...)
	if err != nil {
		return err
	}
	return use(store, findings)
}

// ReadSuppressions returns none if no file is named and the work folder has none.
func (e *Env) ReadSuppressions() ([]finding.Suppression, error) {
	name := e.Suppressions
	if name == "" {
		name = filepath.Join(e.Workdir, "suppressions")
		if _, err := os.Stat(name); err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, nil
		}
	}
	return ReadFile(name, "give --suppressions a file that you can read", finding.ParseSuppressions)
}

// Catalog returns the file systems that fsrace has, with those that the user adds.
func (e *Env) Catalog() (*vmhost.Catalog, error) {
	catalog := vmhost.Builtin()
	if e.Module != "" {
		if err := catalog.ReadModule(e.Module); err != nil {
			return nil, BadInput(err)
		}
	}
	if e.Config == "" {
		return catalog, nil
	}
	read := func(name string, r io.Reader) (*vmhost.Catalog, error) { return catalog, catalog.Read(name, r) }
	return ReadFile(e.Config, "give --config a file that you can read", read)
}
