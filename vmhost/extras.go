package vmhost

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/config"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

const swapSize = 32 << 20

// WithExtras adds some to those of the profile.
func (fs FileSystem) WithExtras(names []string) (FileSystem, error) {
	if err := config.CheckExtras(names); err != nil {
		return fs, fmt.Errorf("%w: %w", ErrBadTarget, err)
	}
	if slices.Contains(names, messages.ExtraSwap) {
		if fs.Size > 0 {
			return fs, fmt.Errorf("%w: the extra swap is for a file system in memory, and %s has a disk: leave it out",
				ErrBadTarget, fs.Name)
		}
		fs.MoreDisks = []int64{swapSize}
	}
	fs.Extras = slices.Compact(slices.Sorted(slices.Values(slices.Concat(fs.Extras, names))))
	return fs, nil
}

// The other extras only add calls to programs.
var flagsOfExtras = map[string]uint64{
	messages.ExtraEncrypt: shm.Encrypt, messages.ExtraCasefold: shm.Casefold,
	messages.ExtraOverlay: shm.Overlay, messages.ExtraSwap: shm.Swap,
}

func (fs FileSystem) extraFlags() (flags uint64) {
	for _, extra := range fs.Extras {
		flags |= flagsOfExtras[extra]
	}
	if fs.Name == "btrfs" && len(fs.MoreDisks) > 0 {
		flags |= shm.Scan
	}
	return flags
}

// IsPlain reports whether the file system has one disk at most, and programs run in its root.
func (fs FileSystem) IsPlain() bool { return fs.extraFlags() == 0 && len(fs.MoreDisks) == 0 }

// blank returns the image with nothing on its disks.
func (fs FileSystem) blank() shm.Disk {
	return shm.Disk{Size: max(fs.Size, fs.DiskSize), More: fs.MoreDisks}
}

var moreDisk = regexp.MustCompile(`/dev/fsrace\d+`)

// checkDisks keeps a tool from taking the guest's name of a disk for one of the host's.
func (fs FileSystem) checkDisks() error {
	var have []string
	for i := range fs.MoreDisks {
		have = append(have, messages.MoreDisk(i))
	}
	for _, named := range moreDisk.FindAllString(strings.Join(slices.Concat(fs.Mkfs, fs.Fsck), " "), -1) {
		if !slices.Contains(have, named) {
			return fmt.Errorf("its options name %s, which it lacks: use a profile that has more_disks", named)
		}
	}
	return nil
}

// fsckWith returns no command unless the options name each further disk, since fsck could not see the whole.
func fsckWith(fsck, options []string, moreDisks int) []string {
	for i := range moreDisks {
		if !strings.Contains(strings.Join(options, " "), messages.MoreDisk(i)) {
			return nil
		}
	}
	return slices.Concat(fsck, options)
}
