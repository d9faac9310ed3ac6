package workload

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Harness is a workload of many tests. Each run gives its script one argument, so all share a booted guest.
// Of the host's programs it gets only the system's, and none from the user's own folders.
type Harness struct {
	Script   string
	Files    map[string]string // the host's name of each, by the guest's
	Texts    map[string]string // more files, by the guest's names
	Mentions []string          // shell code, whose commands it needs as it does the script's
	Without  []string          // commands that it is better off without
	Perl     bool              // it needs Perl's modules
}

const harnessScript = "/fsrace-harness"

var systemFolders = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

func (h *Harness) addTo(ctx context.Context, r *root) error {
	r.path, r.pathOnly = systemFolders, true
	r.put(harnessScript, file{0o755, []byte(h.Script)})
	if err := r.addInterpreter(ctx, harnessScript, h.Script); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(h.Files)) {
		data, err := r.copy(h.Files[name], name)
		if err == nil && isELF(data) {
			err = r.addLibraries(ctx, h.Files[name], data)
		}
		if err != nil {
			return err
		}
	}
	for name, text := range h.Texts {
		r.put(name, file{0o644, []byte(text)})
	}
	for _, code := range h.Mentions {
		r.mention(code)
	}
	for _, command := range h.Without {
		r.mentioned[command] = true
	}
	if h.Perl {
		if err := r.addPerlModules(ctx); err != nil {
			return err
		}
	}
	// So many scripts mention most words. What they really use is small, and a large guest is slow.
	r.addMentioned(ctx, smallCommand)
	return ctx.Err()
}

func (r *root) addPerlModules(ctx context.Context) error {
	perl := exec.CommandContext(ctx, r.lookUp("perl"), "-e", `print join "\n", @INC`)
	perl.Env = []string{}
	folders, err := perl.Output()
	if err != nil {
		return fmt.Errorf("it needs perl, which does not run here (%w): install it", err)
	}
	for folder := range strings.SplitSeq(string(folders), "\n") {
		err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, missing error) (err error) {
			isModule := strings.HasSuffix(name, ".pm") || strings.HasSuffix(name, ".so")
			if missing == nil && isModule && entry.Type().IsRegular() {
				_, err = r.add(filepath.Join(folder, name))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
