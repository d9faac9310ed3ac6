package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// lossJSON is a contract: add keys, and never change one.
type lossJSON struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Call    string `json:"call"`
	Dropped bool   `json:"dropped"`
	Reason  string `json:"reason"`
}

func (l lossJSON) String() string {
	what := "changed"
	if l.Dropped {
		what = "dropped"
	}
	return fmt.Sprintf("%s:%d: %s %s: %s", l.File, l.Line, what, l.Call, l.Reason)
}

func losses(file string, imported corpus.Imported) (rows []lossJSON) {
	for _, loss := range imported.Losses {
		rows = append(rows, lossJSON{file, loss.Line, loss.Call, !loss.Kept, loss.Reason})
	}
	return rows
}

// A haul is what some files held.
type haul struct {
	programs   int
	primitives []*messages.Program
	losses     []lossJSON
	errs       []error
}

func (a *app) importCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "import FILE|FOLDER...",
		Short: "Make programs seeds of every campaign in the work folder",
		Long: "Make programs seeds of every campaign in the work folder, running or yet to start.\n\n" +
			"A file has programs as `fsrace export` writes them, or one in syzkaller's text form, and\n" +
			"at most 32 MiB. What could not be kept is listed. A file with an error is left out whole.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			var h haul
			for _, arg := range args {
				h.walk(arg)
			}
			if len(h.primitives) == 0 {
				return badInput{errors.Join(h.print(asJSON), errors.Join(h.errs...), errors.New("nothing was imported: no file has a call that fsrace can make"))}
			}
			return a.withStore(command.Context(), true, func(store *storage.Store) error {
				added, err := actors.Import(command.Context(), store, h.primitives)
				if err = errors.Join(err, h.print(asJSON)); err != nil {
					return err
				}
				a.progress.note(fmt.Sprintf("%s gave %s, of which %d new", plural(h.programs, "program"), plural(len(h.primitives), "primitive"), added))
				if len(h.errs) > 0 {
					return badInput{errors.Join(append(h.errs, errors.New("the rest was imported: mend these, and import again"))...)}
				}
				return nil
			})
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (h *haul) print(asJSON bool) error {
	if asJSON {
		return printJSON(os.Stdout, h.losses)
	}
	for _, loss := range h.losses {
		if _, err := fmt.Println(loss); err != nil {
			return err
		}
	}
	return nil
}

// walk leaves out what is hidden in a folder, such as its .git.
func (h *haul) walk(root string) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		h.read(root)
		return
	}
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden, file := name != "." && strings.HasPrefix(filepath.Base(name), "."), filepath.Join(root, name)
		if err != nil {
			h.errs = append(h.errs, fmt.Errorf("%s: %w", root, err))
		} else if hidden && entry.IsDir() {
			return fs.SkipDir
		} else if info, err := os.Stat(file); !hidden && err == nil && info.Mode().IsRegular() {
			h.read(file)
		}
		return nil
	})
}

func (h *haul) read(name string) {
	imported, err := readPrograms(name)
	h.losses = append(h.losses, losses(name, imported)...)
	for _, program := range imported.Programs {
		primitives, splitErr := corpus.Primitives(program)
		h.programs, h.primitives, err = h.programs+1, append(h.primitives, primitives...), errors.Join(err, splitErr)
	}
	if err != nil {
		h.errs = append(h.errs, err)
	}
}
