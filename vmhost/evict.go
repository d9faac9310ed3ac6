package vmhost

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// The folders of the cache.
const (
	sourcesDir   = "sources" // for each tree, the hashes of its files; for a tarball, the files too
	buildsDir    = "builds"
	builtDir     = "built" // which guest each fingerprint gave
	guestsDir    = "guests"
	partsDir     = "parts" // fetched from a coordinator
	imagesDir    = "images"
	workloadsDir = "workloads"
)

// Long enough to come back from a holiday to an incremental build.
const keepUnusedFor = 21 * 24 * time.Hour

// markUsed puts off the eviction of an entry of the cache, if there is one and this user may change it.
func markUsed(name string) { _ = os.Chtimes(name, time.Now(), time.Now()) }

// evict removes what has long been unused and can be made or fetched again. What fails is tried at the next build.
func (h Host) evict() {
	for _, dir := range []string{sourcesDir, buildsDir, builtDir, guestsDir, partsDir} {
		entries, _ := os.ReadDir(filepath.Join(h.Cache, dir))
		for _, entry := range entries {
			name := filepath.Join(h.Cache, dir, entry.Name())
			if !strings.HasSuffix(name, lockSuffix) && (dir != guestsDir || !isNeeded(name)) {
				evictIfUnused(name)
			}
		}
	}
}

func evictIfUnused(name string) {
	if info, err := os.Stat(name); err != nil || time.Since(info.ModTime()) < keepUnusedFor {
		return
	}
	inUse := flock.New(name + lockSuffix)
	defer inUse.Close()
	if locked, _ := inUse.TryLock(); !locked {
		return
	}
	// Half of a guest or of a tree must never pass for a whole one, and the next eviction finishes this one.
	going := strings.TrimSuffix(name, evictedSuffix) + evictedSuffix
	if going == name || os.Rename(name, going) == nil {
		os.RemoveAll(going)
		os.Remove(inUse.Path())
	}
}

const evictedSuffix = ".evicted"

// neededBy is the folder of a guest that has a link into each work folder with a campaign on it.
const neededBy = "needed-by"

// isNeeded reports whether a work folder may still want to replay or minimise on a guest.
// One that was built before guests had that folder may hold the only site table of some campaign.
func isNeeded(guest string) bool {
	links, err := os.ReadDir(filepath.Join(guest, neededBy))
	for _, link := range links {
		if _, err := os.Stat(filepath.Join(guest, neededBy, link.Name())); !errors.Is(err, fs.ErrNotExist) {
			return true
		}
	}
	return err != nil && !strings.HasSuffix(guest, evictedSuffix)
}
