package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

var (
	word   = regexp.MustCompile(`^[a-z][a-z0-9_]{0,22}$`)
	option = regexp.MustCompile(`^CONFIG_\w+=(y|-?\d+|0x[[:xdigit:]]+|"[^"\\\n]*")$`)
)

// check returns the text at fault with its error.
func (e Entry) check(fs string) (culprit string, err error) {
	for _, name := range append([]string{fs}, slices.Sorted(maps.Keys(e.Profiles))...) {
		if !word.MatchString(name) || name == "all" {
			return name, fmt.Errorf(`%.40q cannot be a name: use up to 23 lower-case letters, digits and _, `+
				`and not "all"`, name)
		}
		if err := e.Profiles[name].check(e); err != nil {
			return name, fmt.Errorf("in %s of %s, %w", name, fs, err)
		}
	}
	for _, line := range e.Kconfig {
		if !option.MatchString(line) {
			return line, fmt.Errorf(`%.60q is no kernel option that can be built in: write it as "CONFIG_EXFAT_FS=y"`,
				line)
		}
	}
	if folder, err := checkFolders(e.Folders); err != nil {
		return folder, err
	}
	for _, options := range e.Remounts {
		if len(options) > 200 || strings.ContainsRune(options, 0) {
			return "remounts", errors.New("each of the remounts may have 200 bytes, and no NUL")
		}
	}
	if len(e.Mkfs.Words) > 0 && e.Size.Bytes == 0 {
		return "mkfs", fmt.Errorf(`%s has a mkfs and no size: add size = "64 MiB"`, fs)
	}
	return "", nil
}

func checkFolders(folders []string) (culprit string, err error) {
	for _, folder := range folders {
		if !filepath.IsLocal(folder) {
			return folder, fmt.Errorf(`%.60q is not within the kernel tree: write it as "fs/exfat"`, folder)
		}
	}
	return "", nil
}

func (p Profile) check(of Entry) error {
	if _, err := shlex.Split(p.MkfsOptions); err != nil || p.MkfsOptions != "" && len(of.Mkfs.Words) == 0 {
		return errors.New("the mkfs_options leave a quote open, or there is no mkfs")
	}
	if len(p.FsckOptions.Words) > 0 && len(of.Fsck.Words) == 0 {
		return errors.New("there are fsck_options and no fsck")
	}
	_, err := checkFolders(p.Folders)
	return cmp.Or(err, shm.Disk{More: p.DiskSizes()}.Check(), CheckExtras(p.Extras))
}

// DiskSizes returns those of the further disks.
func (p Profile) DiskSizes() (sizes []int64) {
	for _, size := range p.MoreDisks {
		sizes = append(sizes, size.Bytes)
	}
	return sizes
}

// CheckExtras fails for a name that is none.
func CheckExtras(names []string) error {
	for _, name := range names {
		if !slices.Contains(messages.Extras(), name) {
			return fmt.Errorf("%.40q is no extra: there are %s", name, strings.Join(messages.Extras(), ", "))
		}
	}
	return nil
}
