// Package workload packs a user's command, with all the files that it needs, for the guest's
// root file system. The guest gets copies, and has no way to reach the host's own.
package workload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// These mirror guest/executor/workload.c.
const (
	commandFile = "/.workload"
	commandSize = 64 << 10
	maxStrings  = 1023
)

// ErrBad marks a workload that the guest could not run.
var ErrBad = errors.New("cannot run this workload")

// A Workload is a command, as a user gives it.
type Workload struct {
	Command     []string
	Include     []string // more files, folders or commands
	System      []string // files and folders of the host's that it has been seen to look for
	Environment []string // NAME=VALUE; a later one takes the place of an earlier
	Harness     *Harness // if set, this is what runs, and Command only says so
}

// Pack returns the workload as a cpio archive. The same files give the same bytes.
func (w Workload) Pack(ctx context.Context) ([]byte, error) {
	r := newRoot()
	program, arguments, err := w.addTo(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBad, err)
	}
	command, err := encode(inGuest(program), arguments, w.environment(r))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBad, err)
	}
	r.files[commandFile] = file{0o644, command}
	return r.archive()
}

func (w Workload) addTo(ctx context.Context, r *root) (program string, arguments []string, err error) {
	if w.Harness != nil {
		return harnessScript, []string{harnessScript}, w.Harness.addTo(ctx, r)
	}
	if program, err = find(w.Command[0], true); err == nil {
		err = r.addProgram(ctx, program)
	}
	if err != nil {
		return "", nil, err
	}
	arguments = slices.Clone(w.Command)
	for _, name := range w.Include {
		found, err := find(name, false)
		if err == nil {
			err = r.addTree(ctx, found)
		}
		if err != nil {
			return "", nil, fmt.Errorf("--include: %w", err)
		}
		// The command runs in the file system under test, where the name would lead nowhere.
		for i, argument := range arguments[1:] {
			absolute, _ := filepath.Abs(argument)
			included := absolute == found || strings.HasPrefix(argument, filepath.Clean(name)+"/")
			if included && argument != "." {
				arguments[i+1] = inGuest(absolute)
			}
		}
	}
	for _, name := range w.System {
		if err := r.addSystem(ctx, name); err != nil {
			return "", nil, err
		}
	}
	if i := slices.Index(arguments, "-c"); isShell(program) && i > 0 && i+1 < len(arguments) {
		r.mention(arguments[i+1])
	}
	// A word that is no command of the script's must not take the room of one that is.
	r.addMentioned(ctx, smallCommand)
	r.addMentioned(ctx, maxSize)
	return program, arguments, ctx.Err()
}

// find returns the absolute name of a file, or of a command on the PATH.
func find(name string, commandFirst bool) (string, error) {
	_, missing := os.Stat(name)
	if !strings.Contains(name, "/") && (commandFirst || missing != nil) {
		if found, err := exec.LookPath(name); err == nil {
			return filepath.Abs(found)
		} else if commandFirst && missing == nil {
			return "", fmt.Errorf("there is no command %q on the PATH: for the file of that name, write ./%[1]s", name)
		}
	}
	if errors.Is(missing, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no file or command %q: check its spelling", name)
	} else if missing != nil {
		return "", missing
	}
	return filepath.Abs(name)
}

func (w Workload) environment(r *root) (variables []string) {
	values := map[string]string{
		"HOME":            "/tmp",
		"PATH":            strings.Join(r.commandDirs, ":"),
		"LD_LIBRARY_PATH": strings.Join(r.libraryDirs, ":"),
	}
	for _, variable := range w.Environment {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variables = append(variables, name+"="+values[name])
	}
	return variables
}

func encode(program string, arguments, environment []string) ([]byte, error) {
	text := []byte("p" + program + "\x00")
	for _, argument := range arguments {
		text = append(text, "a"+argument+"\x00"...)
	}
	for _, variable := range environment {
		text = append(text, "e"+variable+"\x00"...)
	}
	if len(text) > commandSize || max(len(arguments), len(environment)) > maxStrings {
		return nil, fmt.Errorf("it has more than %d arguments or %d KiB of them: put them in a script",
			maxStrings, commandSize>>10)
	}
	return text, nil
}
