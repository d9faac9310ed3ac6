package vmhost

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fsrace/fsrace/messages"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func storeGuest(t *testing.T, h Host, id string) *messages.Campaign {
	g := &Guest{ID: id, host: h}
	check(t, g.makeFolder(), store(g.file(sitesPart), &messages.SiteTable{Names: []string{id}}))
	return &messages.Campaign{Kernel: id}
}

func TestWhatIsOldLeavesTheCacheUnlessItIsNeeded(t *testing.T) {
	h := Host{Cache: t.TempDir(), Kept: t.TempDir(), Progress: func(string) {}}
	deleted := Host{Cache: h.Cache, Kept: t.TempDir()}
	check(t, h.Keep(storeGuest(t, h, "needed")), deleted.Keep(storeGuest(t, h, "orphan")), os.RemoveAll(deleted.Kept))
	storeGuest(t, h, "old")
	used := storeGuest(t, h, "used")
	for _, name := range []string{"guests/released/sites", "builds/old/a.o", "builds/busy/a.o", "sources/old/digests"} {
		check(t, store(filepath.Join(h.Cache, name), 1))
	}
	unlock, err := lock(t.Context(), filepath.Join(h.Cache, "builds/busy"), h.Progress)
	check(t, err)
	defer unlock()
	entries, _ := filepath.Glob(filepath.Join(h.Cache, "*", "*"))
	for _, name := range entries {
		check(t, os.Chtimes(name, time.Time{}, time.Now().Add(-keepUnusedFor-time.Hour)))
	}
	storeGuest(t, h, "new")
	_, err = h.Guest(used)
	check(t, err)

	h.evict()
	entries, _ = filepath.Glob(filepath.Join(h.Cache, "*", "*"))
	left := strings.ReplaceAll(strings.Join(entries, " "), h.Cache+"/", "")
	if left != "builds/busy builds/busy.lock guests/needed guests/new guests/released guests/used" {
		t.Errorf("left: %s", left)
	}
}

func TestAWorkFolderOutlastsTheCache(t *testing.T) {
	h := Host{Cache: t.TempDir(), Kept: t.TempDir(), Progress: func(string) {}}
	campaign := storeGuest(t, h, "kernel")
	image := filepath.Join(t.TempDir(), "image")
	check(t, os.WriteFile(image, []byte("an image"), 0o644))
	fs, imageErr := h.WithImage(t.Context(), FileSystem{}, image)
	fs, err := h.withArchive(t.Context(), fs, []byte("a workload"))
	campaign.Image = fs.Image
	campaign.Workload = fs.Workload
	check(t, imageErr, err, h.Keep(campaign), os.RemoveAll(h.Cache))

	file := &messages.RaceFile{Campaign: campaign}
	sites, err := h.Sites(campaign)
	check(t, err, h.Pack(file))
	if sites.Names[0] != "kernel" || len(file.Image) == 0 || len(file.Workload) == 0 {
		t.Errorf("got %v and %v", sites, file)
	}
}
