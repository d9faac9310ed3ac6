package fsrace_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/fsrace/fsrace/"

// mayImport is the layout table of docs/design/architecture.md.
var mayImport = map[string][]string{
	"messages": {},
	"corpus":   {"messages"},
	"coverage": {"messages"},
	"analysis": {"messages", "corpus", "coverage"},
	"vmhost":   {"messages"},
	"storage":  {"messages"},
	"actors":   {"messages", "corpus", "coverage", "analysis", "vmhost", "storage"},
	"bench":    {"messages", "corpus", "coverage", "analysis", "vmhost", "storage", "actors"},
	"examples": {"messages"},
	"cmd":      {"messages", "corpus", "coverage", "analysis", "vmhost", "storage", "actors", "bench"},
}

// owners says which folder alone may know of a technology.
var owners = map[string][]string{
	"github.com/nats-io/":    {"storage", "examples"},
	"github.com/ClickHouse/": {"storage"},
	"github.com/asynkron/":   {"actors"},
	"debug/":                 {"vmhost"},
	"os/exec":                {"vmhost", "storage", "bench"}, // the last for another fsrace
}

func breach(folder, imported string) bool {
	if rest, ours := strings.CutPrefix(imported, module); ours {
		other, _, _ := strings.Cut(rest, "/")
		return other != folder && !slices.Contains(mayImport[folder], other)
	}
	for prefix, folders := range owners {
		if strings.HasPrefix(imported, prefix) {
			return !slices.Contains(folders, folder)
		}
	}
	return false
}

func TestImportsFollowTheLayout(t *testing.T) {
	seen := map[string]bool{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		folder, _, _ := strings.Cut(name, "/")
		seen[folder] = true
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported, _ := strconv.Unquote(spec.Path.Value); breach(folder, imported) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for folder := range seen {
		if mayImport[folder] == nil {
			t.Errorf("%s has no row in the layout table", folder)
		}
	}
	if len(seen) < len(mayImport) {
		t.Errorf("saw only the folders %v", seen)
	}
}

func TestBreachesAreNoticed(t *testing.T) {
	for _, bad := range [][2]string{{"analysis", module + "storage"}, {"messages", module + "corpus"},
		{"corpus", "github.com/nats-io/nats.go"}} {
		if !breach(bad[0], bad[1]) {
			t.Errorf("%s may import %s", bad[0], bad[1])
		}
	}
}
