package storage_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const diskSize = 96 << 20

// A disk is an ext4 image of a test's own, on a loop device. It needs root.
type disk struct {
	t                 *testing.T
	image, mountPoint string
}

func run(t *testing.T, command ...string) {
	t.Helper()
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
}

func newDisk(t *testing.T) disk {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	d := disk{t, filepath.Join(dir, "image"), filepath.Join(dir, "mounted")}
	check(t, os.Mkdir(d.mountPoint, 0o755))
	run(t, "/sbin/mkfs.ext4", "-q", "-b", "4096", "-m", "0", d.image, fmt.Sprint(diskSize>>10, "k"))
	d.mount("rw")
	t.Cleanup(func() { check(t, unix.Unmount(d.mountPoint, unix.MNT_DETACH)) })
	return d
}

// mount has ext4 write as little as it may of what nobody has synced.
func (d disk) mount(mode string) {
	run(d.t, "mount", "-o", "loop,commit=600,noauto_da_alloc,"+mode, d.image, d.mountPoint)
}

func (d disk) remount(mode string) {
	eventually(d.t, "the disk is unused", func() bool { return unix.Unmount(d.mountPoint, 0) == nil })
	d.mount(mode)
}

// cutPower drops every write that has not reached the disk.
func (d disk) cutPower() {
	const shutdown, noLogFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN and its flag, in linux/ext4.h
	root, err := os.Open(d.mountPoint)
	check(d.t, err)
	defer root.Close()
	// On any other file system than our own, this would take the machine down.
	var stat unix.Stat_t
	check(d.t, unix.Fstat(int(root.Fd()), &stat))
	device := fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	image, err := os.ReadFile(device + "/loop/backing_file")
	if err != nil || strings.TrimSpace(string(image)) != d.image {
		d.t.Fatalf("%s is not on the image %s, but on %q: %v", d.mountPoint, d.image, image, err)
	}
	check(d.t, unix.IoctlSetPointerInt(int(root.Fd()), shutdown, noLogFlush))
}

func TestWhatWasAcknowledgedSurvivesAPowerCut(t *testing.T) {
	ctx := t.Context()
	d := newDisk(t)
	dir := filepath.Join(d.mountPoint, "new", "work")
	unsynced := filepath.Join(d.mountPoint, "unsynced")
	store := open(t, dir)
	check(t, os.WriteFile(unsynced, []byte("lost"), 0o600))
	fill(t, store)
	check(t, storeTrace(t, store, 2, noise(1000), false))
	writer := asWriter(t, store)
	// Dropping a partition, even one that is not there, deletes the parts that were merged,
	// as a while of running would.
	for _, statement := range []string{
		"ALTER TABLE traces MODIFY SETTING old_parts_lifetime = 0", "OPTIMIZE TABLE traces FINAL",
		"ALTER TABLE traces DROP PARTITION ('none', false, 0)",
	} {
		check(t, writer.Exec(ctx, statement))
	}
	eventually(t, "only the merged part is left", func() bool { return len(parts(t, store, "traces", "true")) == 1 })
	check(t, storeTrace(t, store, 3, noise(1000), false))
	judge(t, store, "last")

	pid := serverPID(t, dir)
	check(t, unix.Kill(pid, unix.SIGSTOP))
	d.cutPower()
	check(t, unix.Kill(pid, unix.SIGKILL))
	store.Close()
	d.remount("rw")
	if text, _ := os.ReadFile(unsynced); string(text) == "lost" {
		t.Fatal("the power cut has dropped nothing")
	}

	o := options(t, dir)
	o.Create = false
	store = openWith(t, o)
	expectVerdicts(t, store, "first", "last")
	expectTraces(t, store, 1000, 1, 2, 3)
	expect(t, store, everything, "1\t20\t3")
}
