package jobs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsrace/fsrace/actors/seeds"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
)

// A Loss is a call of an imported program that was dropped, or that had to be changed. Its JSON keys are a contract.
type Loss struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Call    string `json:"call"`
	Dropped bool   `json:"dropped"`
	Reason  string `json:"reason"`
}

func (l Loss) String() string {
	what := "changed"
	if l.Dropped {
		what = "dropped"
	}
	return fmt.Sprintf("%s:%d: %s %s: %s", l.File, l.Line, what, l.Call, l.Reason)
}

func lossesOf(file string, imported corpus.Imported) (losses []Loss) {
	for _, loss := range imported.Losses {
		losses = append(losses, Loss{file, loss.Line, loss.Call, !loss.Kept, loss.Reason})
	}
	return losses
}

func readPrograms(name string) (corpus.Imported, error) {
	return ReadFile(name, "name a program file, as `fsrace run --help` describes", corpus.Import)
}

// Import makes the programs in some files and folders seeds of every campaign. A file
// with an error is left out whole. The losses count even if there is an error.
func (e *Env) Import(ctx context.Context, names []string) ([]Loss, error) {
	var in importer
	for _, name := range names {
		in.walk(name)
	}
	if len(in.primitives) == 0 {
		return in.losses, in.refusal("nothing was imported: no file has a call that fsrace can make")
	}
	store, err := e.Open(ctx, Create)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	added, err := seeds.Import(ctx, store.Bus, in.primitives)
	if err != nil {
		return in.losses, err
	}
	e.Progress.Note(fmt.Sprintf("%s gave %s, of which %d new",
		prose.Plural(in.programs, "program"), prose.Plural(len(in.primitives), "primitive"), added))
	if len(in.errs) > 0 {
		return in.losses, in.refusal("the rest was imported: mend these, and import again")
	}
	return in.losses, nil
}

// An importer gathers what some files hold.
type importer struct {
	programs   int
	primitives []*messages.Program
	losses     []Loss
	errs       []error
}

func (in *importer) refusal(conclusion string) error {
	return BadInput(errors.Join(errors.Join(in.errs...), errors.New(conclusion)))
}

// walk leaves out what is hidden in a folder, such as its .git.
func (in *importer) walk(root string) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		in.read(root)
		return
	}
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden, file := name != "." && strings.HasPrefix(filepath.Base(name), "."), filepath.Join(root, name)
		switch {
		case err != nil:
			in.errs = append(in.errs, fmt.Errorf("%s: %w", root, err))
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && isRegular(file):
			in.read(file)
		}
		return nil
	})
}

func isRegular(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func (in *importer) read(name string) {
	imported, err := readPrograms(name)
	in.losses = append(in.losses, lossesOf(name, imported)...)
	for _, program := range imported.Programs {
		primitives, splitErr := corpus.Primitives(program)
		in.programs++
		in.primitives = append(in.primitives, primitives...)
		err = errors.Join(err, splitErr)
	}
	if err != nil {
		in.errs = append(in.errs, err)
	}
}
