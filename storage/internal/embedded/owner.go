package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/storage/internal/engine"
)

// ErrNotOurs says that a work folder has files that this user may not use.
var ErrNotOurs = errors.New("permission denied")

func ownerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// HandBack gives what root has made in dir to the owner of the work folder that holds it.
// If some of that fails, the owner's next command says what to do.
func HandBack(dir string) {
	if os.Geteuid() != 0 {
		return
	}
	root, err := os.OpenRoot(filepath.Dir(dir)) // which no link of the owner's can lead out of
	if err != nil {
		return
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return
	}
	uid, gid := ownerOf(info)
	if uid == 0 {
		return
	}
	_ = fs.WalkDir(root.FS(), filepath.Base(dir), func(name string, _ fs.DirEntry, _ error) error {
		if info, err := root.Lstat(name); err == nil {
			if owner, _ := ownerOf(info); owner == 0 {
				_ = root.Lchown(name, uid, gid)
			}
		}
		return nil
	})
}

// checkAccess comes before the servers start, which would take a file that they cannot open for a damaged one.
func (f folder) checkAccess() error {
	return filepath.WalkDir(string(f), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return f.explain(err)
		case entry.Type() == fs.ModeSymlink:
			return nil
		}
		if err := unix.Access(name, unix.R_OK|unix.W_OK); err != nil {
			return f.explain(&fs.PathError{Op: "access", Path: name, Err: err})
		}
		if engine.IsPart(f.path("clickhouse"), name) && entry.IsDir() {
			return fs.SkipDir // there are many, and each is made at once by one user
		}
		return nil
	})
}

// explain adds the cause and the next step to a refusal of access, and leaves other errors as they are.
func (f folder) explain(err error) error {
	refused, ok := errors.AsType[*fs.PathError](err)
	if !ok || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	info, statErr := os.Lstat(refused.Path)
	if statErr != nil {
		info, statErr = os.Lstat(string(f))
	}
	if statErr != nil {
		return err
	}
	work := filepath.Dir(string(f))
	uid, _ := ownerOf(info)
	if uid == os.Geteuid() {
		return fmt.Errorf("%w: you may not write to %s: run `chmod -R u+rwX` on %s", ErrNotOurs, refused.Path, work)
	}
	owner := strconv.Itoa(uid)
	if account, err := user.LookupId(owner); err == nil {
		owner = account.Username
	}
	return fmt.Errorf("%w: %s belongs to %s: run fsrace as that user, or run `sudo chown -R %d` on %s",
		ErrNotOurs, refused.Path, owner, os.Geteuid(), work)
}
