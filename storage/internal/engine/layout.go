package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"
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

// partList names the parts that held rows as the engine ended. It keeps no such list itself, and so
// would not miss a part that is gone altogether.
const partList = "parts"

// ListParts is for when the last client has gone, after which only a merge can take a part away.
func (s *Server) ListParts(ctx context.Context) error {
	const query = "SELECT extract(path, '/(data/store/[^/]+/[^/]+/[^/]+)/$') " +
		"FROM system.parts WHERE active AND rows > 0"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.HTTP, strings.NewReader(query))
	if err != nil {
		return err
	}
	request.SetBasicAuth("writer", s.WriterPassword)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	list, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(fmt.Errorf("cannot list the parts: %s", response.Status), err)
	}
	return renameio.WriteFile(filepath.Join(s.dir, partList), list, 0o600)
}

// flagMissingParts leaves, for each listed part that is gone, what the engine leaves of one that is broken.
func flagMissingParts(dir string) error {
	list, err := os.ReadFile(filepath.Join(dir, partList))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(string(list)) {
		if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) || !IsPart("", "/"+name) {
			continue
		}
		table, part := filepath.Split(name)
		if err := os.MkdirAll(filepath.Join(dir, table, "detached", "broken_"+part), 0o700); err != nil {
			return err
		}
	}
	// The list is out of date once the engine runs, and a power cut must not bring it back.
	return renameio.WriteFile(filepath.Join(dir, partList), nil, 0o600)
}
