package vmhost

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/vmhost/internal/image"
	"github.com/fsrace/fsrace/vmhost/internal/kernel"
	"github.com/fsrace/fsrace/vmhost/internal/qemu"
)

// A Need is a program or a C header that the system must supply, with the
// package that has it under each package manager.
type Need struct {
	Name             string
	Apt, Dnf, Pacman string
}

var (
	buildTools = []Need{
		{"gcc", "gcc", "gcc", "gcc"},
		{"make", "make", "make", "make"},
		{"objcopy", "binutils", "binutils", "binutils"},
		{"flex", "flex", "flex", "flex"},
		{"bison", "bison", "bison", "bison"},
		{"bc", "bc", "bc", "bc"},
		{"perl", "perl", "perl", "perl"},
		{"tar", "tar", "tar", "tar"},
		{"xz", "xz-utils", "xz", "xz"},
		{"stdio.h", "libc6-dev", "glibc-devel", "glibc"},
		{"gelf.h", "libelf-dev", "elfutils-libelf-devel", "libelf"},
	}
	vmTools = []Need{
		{qemu.Binary, "qemu-system-x86", "qemu-system-x86-core", "qemu-system-x86"},
		{"qemu-img", "qemu-utils", "qemu-img", "qemu-img"},
	}
	imageTools = []Need{
		{"mkfs.ext4", "e2fsprogs", "e2fsprogs", "e2fsprogs"},
		{"mkfs.btrfs", "btrfs-progs", "btrfs-progs", "btrfs-progs"},
		{"mkfs.xfs", "xfsprogs", "xfsprogs", "xfsprogs"},
		{"mkfs.f2fs", "f2fs-tools", "f2fs-tools", "f2fs-tools"},
		{"debugfs", "e2fsprogs", "e2fsprogs", "e2fsprogs"},
		{"e2fsck", "e2fsprogs", "e2fsprogs", "e2fsprogs"},
		{"btrfs", "btrfs-progs", "btrfs-progs", "btrfs-progs"},
		{"xfs_repair", "xfsprogs", "xfsprogs", "xfsprogs"},
		{"fsck.f2fs", "f2fs-tools", "f2fs-tools", "f2fs-tools"},
	}
)

// Needs lists all that building and running guests takes.
func Needs() []Need { return slices.Concat(buildTools, vmTools, imageTools) }

// Met reports whether this machine has what is needed.
func (n Need) Met() bool {
	if strings.HasSuffix(n.Name, ".h") {
		return exec.Command("gcc", "-E", "-include", n.Name, "-x", "c", "/dev/null").Run() == nil
	}
	_, err := image.Find(n.Name)
	return err == nil
}

// CheckRunTools fails if runs on a file system would. It is quick, so it can
// come before a long build.
func CheckRunTools(fs FileSystem) error {
	needs := slices.Clone(vmTools)
	for _, command := range [][]string{fs.Mkfs, fs.Fsck} {
		if len(command) == 0 {
			continue
		}
		need := Need{Name: command[0]}
		if !need.Met() && !slices.ContainsFunc(imageTools, func(n Need) bool { return n.Name == need.Name }) {
			return fmt.Errorf("this machine lacks %s, which the configuration names for %s: install it",
				need.Name, fs.Name)
		}
		needs = append(needs, need)
	}
	return require(needs)
}

func requireCompiler(options BuildOptions) error {
	if _, err := exec.LookPath(options.CC()); err != nil {
		return fmt.Errorf("%w: this machine lacks the compiler %s: install it, or give --cc another",
			kernel.ErrBadOption, options.CC())
	}
	return nil
}

func require(needs []Need) error {
	if runtime.GOARCH != "amd64" {
		return fmt.Errorf("this is a %s machine, and fsrace needs an x86-64 host", runtime.GOARCH)
	}
	var missing []string
	for _, need := range needs {
		if !need.Met() {
			missing = append(missing, need.Name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("this machine lacks %s: `fsrace doctor` says what to install", strings.Join(missing, ", "))
	}
	return nil
}
