package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// What we know of the engine's files. Each part is a folder in data/store, and the names of databases
// and tables are links into that.

var partPath = regexp.MustCompile(`^/data/store/\w{3}/[\w-]+/\w+_\d+_\d+_\d+$`)

// IsPart reports whether a path in the engine's folder is that of a part.
func IsPart(dir, name string) bool {
	rest, inside := strings.CutPrefix(name, dir)
	return inside && partPath.MatchString(rest)
}

// dropFollowedLinks mends a folder that was copied by a tool that follows links, as cp -rL and zip do. The
// engine does not start with a second copy where a link was, and makes a link that is missing again.
func dropFollowedLinks(dir string) error {
	data := filepath.Join(dir, "data")
	databases, _ := fs.Glob(os.DirFS(data), "metadata/*.sql")
	for _, definition := range databases {
		text, err := os.ReadFile(filepath.Join(data, definition))
		if err != nil {
			return err
		}
		if !strings.Contains(string(text), "ENGINE = Atomic") { // other kinds have their only copy there
			continue
		}
		name := strings.TrimSuffix(filepath.Base(definition), ".sql")
		link := filepath.Join(data, "metadata", name)
		if info, err := os.Lstat(link); err != nil || info.Mode().Type() == fs.ModeSymlink {
			continue
		}
		if err := errors.Join(os.RemoveAll(filepath.Join(data, "data", name)), os.RemoveAll(link)); err != nil {
			return err
		}
	}
	return nil
}
