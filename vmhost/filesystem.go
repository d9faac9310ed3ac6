package vmhost

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A FileSystem says how to make and mount one file system.
type FileSystem struct {
	Name         string
	Mkfs         []string // the command line, less the image; empty if it needs no disk
	Fsck         []string // likewise; it changes nothing, and fails if the image is damaged
	Size         int64
	MountOptions string
}

// Each size is about the least that its mkfs accepts with the usual layout:
// every run traces a mount, whose work grows with the disk.
var fileSystems = []FileSystem{
	{
		Name: "ext4", Size: 64 << 20, Fsck: strings.Fields("e2fsck -f -n"),
		Mkfs: strings.Fields("mkfs.ext4 -q -F -b 4096 -I 256 -E lazy_itable_init=0,lazy_journal_init=0"),
	},
	{Name: "btrfs", Size: 128 << 20, Mkfs: strings.Fields("mkfs.btrfs -q -f"), Fsck: strings.Fields("btrfs check --readonly")},
	{Name: "xfs", Size: 300 << 20, Mkfs: strings.Fields("mkfs.xfs -q -f"), Fsck: strings.Fields("xfs_repair -n -f -P")},
	{Name: "tmpfs", MountOptions: "size=32m"},
}

// planted holds the races that test fsrace itself. Its disk is there only to complete I/O.
var planted = FileSystem{Name: "planted", Size: 1 << 20}

// ErrUnknownFileSystem marks a name that FindFileSystem does not know.
var ErrUnknownFileSystem = errors.New("unknown file system")

// FileSystemNames lists the file systems that can be tested.
func FileSystemNames() (names []string) {
	for _, fs := range fileSystems {
		names = append(names, fs.Name)
	}
	return names
}

// FindFileSystem looks a file system up by its name, in any case.
func FindFileSystem(name string) (FileSystem, error) {
	for _, fs := range slices.Concat(fileSystems, []FileSystem{planted}) {
		if strings.EqualFold(fs.Name, name) {
			return fs, nil
		}
	}
	return FileSystem{}, fmt.Errorf("%w %q: give --fs one of %s", ErrUnknownFileSystem, name, strings.Join(FileSystemNames(), ", "))
}
