package workload_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavaliergopher/cpio"

	"github.com/fsrace/fsrace/vmhost/internal/workload"
)

func write(t *testing.T, name, text string, mode os.FileMode) string {
	name = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(name, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	return name
}

func pack(t *testing.T, w workload.Workload) []byte {
	archive, err := w.Pack(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

// unpack does as the kernel does, which needs each folder before what it holds.
func unpack(t *testing.T, archive []byte) map[string]string {
	files := map[string]string{"/": ""}
	r := cpio.NewReader(bytes.NewReader(archive))
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		if err != nil {
			t.Fatal(err)
		}
		name := "/" + header.Name
		if _, found := files[path.Dir(name)]; !found {
			t.Fatalf("%s comes before its folder", name)
		}
		data, err := io.ReadAll(r)
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(data)
	}
}

func TestAScriptBringsTheCommandsThatItMentions(t *testing.T) {
	script := write(t, "s.sh", "#!/bin/sh\n# no need of sort\nenv touch a\n", 0o755)
	w := workload.Workload{Command: []string{script}}
	archive := pack(t, w)
	packed := map[string]bool{}
	for name := range unpack(t, archive) {
		packed[path.Base(name)] = true
	}
	for name, want := range map[string]bool{"s.sh": true, "sh": true, "env": true, "touch": true, "sort": false} {
		if packed[name] != want {
			t.Errorf("%s is packed: %v", name, packed[name])
		}
	}
	if !bytes.Equal(pack(t, w), archive) {
		t.Error("the same files gave other bytes")
	}
}

func TestAnArgumentLeadsToItsIncludedFile(t *testing.T) {
	job := write(t, "job", "data", 0o644)
	t.Chdir(filepath.Dir(job))
	files := unpack(t, pack(t, workload.Workload{
		Command:     []string{"cat", "job", "other"},
		Include:     []string{"job"},
		Environment: []string{"A=1", "A=2"},
	}))
	want := "\x00acat\x00a" + job + "\x00aother\x00eA=2\x00"
	if !strings.Contains(files["/.workload"], want) || files[job] != "data" {
		t.Errorf("the command is %q, and the file holds %q", files["/.workload"], files[job])
	}
}

func TestWhatTheGuestCouldNotRunIsRefused(t *testing.T) {
	for want, command := range map[string][]string{
		"no file or command":       {"no-such-command-anywhere"},
		"is not executable":        {write(t, "s", "#!/bin/sh\n", 0o644)},
		"neither a Linux program":  {write(t, "s", "true\n", 0o755)},
		"CRLF line ends":           {write(t, "s", "#!/bin/sh\r\n", 0o755)},
		"names no interpreter":     {write(t, "s", "#!sh\n", 0o755)},
		"is a damaged program":     {write(t, "s", "\x7fELF", 0o755)},
		"more than 1023 arguments": strings.Fields(strings.Repeat("true ", 1024)),
	} {
		_, err := workload.Workload{Command: command}.Pack(t.Context())
		if !errors.Is(err, workload.ErrBad) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAWorkloadGetsOnlyPublicFilesOfTheSystem(t *testing.T) {
	private := write(t, "private", "secret", 0o644)
	w := workload.Workload{Command: []string{"true"}}
	w.System = w.Lacking([]string{
		"/usr/bin/sort", "/usr/share/base-files", "/usr/bin/no-such-command", private, "/etc/passwd", "/root",
		"/usr/../etc/passwd", "/usr/bin/sort",
	})
	if got := strings.Join(w.System, " "); got != "/usr/bin/sort /usr/share/base-files" {
		t.Fatalf("it gets %s", got)
	}
	files := unpack(t, pack(t, w))
	if files["/usr/bin/sort"] == "" || files["/usr/share/base-files/profile"] == "" || w.Lacking(w.System) != nil {
		t.Error("it lacks them still")
	}
}
