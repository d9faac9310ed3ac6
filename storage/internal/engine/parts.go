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
	"strings"

	"github.com/google/renameio/v2"
)

// partList names the parts that held rows as the engine ended. It keeps no such list itself, and so
// would not miss a part that is gone altogether.
const partList = "parts"

// Finish is for when the last client has gone, after which only a merge can take a part away. It lists the parts.
// It then detaches the traces, whose thousands of parts would each take the next start a millisecond to load.
// Whoever needs them attaches them.
func (s *Server) Finish(ctx context.Context) error {
	parts, err := s.query(ctx, "SELECT extract(path, '/(data/store/[^/]+/[^/]+/[^/]+)/$') "+
		"FROM system.parts WHERE active AND rows > 0")
	if err != nil {
		return err
	}
	unloaded, err := s.query(ctx, "SELECT uuid FROM system.detached_tables WHERE database = 'fsrace' AND is_permanently")
	if err != nil {
		return err
	}
	for _, part := range s.listed {
		if strings.Contains(unloaded, filepath.Base(filepath.Dir(part))) {
			parts += part + "\n"
		}
	}
	if err := renameio.WriteFile(filepath.Join(s.dir, partList), []byte(parts), 0o600); err != nil {
		return err
	}
	_, err = s.query(ctx, "DETACH TABLE IF EXISTS fsrace.traces PERMANENTLY")
	return err
}

func (s *Server) query(ctx context.Context, query string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.HTTP, strings.NewReader(query))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth("writer", s.WriterPassword)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	result, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", query, result)
	}
	return string(result), err
}

// flagMissingParts leaves, for each listed part that is gone, what the engine leaves of one that is broken.
// It returns the others.
func flagMissingParts(dir string) (present []string, err error) {
	list, err := os.ReadFile(filepath.Join(dir, partList))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for name := range strings.FieldsSeq(string(list)) {
		if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) || !IsPart("", "/"+name) {
			present = append(present, name)
			continue
		}
		table, part := filepath.Split(name)
		if err := os.MkdirAll(filepath.Join(dir, table, "detached", "broken_"+part), 0o700); err != nil {
			return nil, err
		}
	}
	// The list is out of date once the engine runs, and a power cut must not bring it back.
	return present, renameio.WriteFile(filepath.Join(dir, partList), nil, 0o600)
}
