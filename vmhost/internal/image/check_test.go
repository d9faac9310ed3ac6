package image_test

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/image"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// An edit changes an image's file.
type edit func(*testing.T, *os.File)

func by(tool string, args ...string) edit {
	return func(t *testing.T, file *os.File) {
		if out, err := exec.Command(must(image.Find(tool)), append(args, file.Name())...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", tool, err, out)
		}
	}
}

func overwrite(offset int64, size int) edit {
	return func(_ *testing.T, file *os.File) { must(file.WriteAt([]byte(strings.Repeat("\x55", size)), offset)) }
}

func newerBtrfs(_ *testing.T, file *os.File) {
	const superblock, checksumSize, incompatibleFlags = 64 << 10, 32, 0xbc
	block := make([]byte, 4096)
	must(file.ReadAt(block, superblock))
	block[incompatibleFlags+7] |= 0x40
	binary.LittleEndian.PutUint32(block, crc32.Checksum(block[checksumSize:], crc32.MakeTable(crc32.Castagnoli)))
	must(file.WriteAt(block, superblock))
}

func verdictOf(fsck *messages.Fsck) string {
	switch {
	case fsck.IsClean():
		return "clean"
	case fsck.Complaint != "":
		return "damaged"
	default:
		return "inconclusive"
	}
}

func TestAFsckThatCannotJudgeFindsNoDamage(t *testing.T) {
	for _, fs := range []struct {
		mkfs, fsck    string
		damage, newer edit
	}{
		{
			"mkfs.ext4 -q -F", "e2fsck -f -n",
			by("debugfs", "-w", "-R", "sif <2> links_count 9"), by("debugfs", "-w", "-R", "feature FEATURE_I30"),
		},
		{"mkfs.btrfs -q -f --mixed", "btrfs check --readonly", overwrite(1<<20, 12<<20), newerBtrfs},
		{
			"mkfs.xfs -q -f", "xfs_repair -n -f -P",
			by("xfs_db", "-x", "-c", "sb 0", "-c", "addr rootino", "-c", "write core.nlinkv2 9"),
			by("xfs_db", "-x", "-c", "sb 0", "-c", "write -d features_incompat 0x4000000b"),
		},
		{"mkfs.f2fs -q -f", "fsck.f2fs -f --dry-run", overwrite(6<<20, 4096), nil},
	} {
		t.Run(fs.fsck, func(t *testing.T) {
			fresh := must(image.Make(t.Context(), strings.Fields(fs.mkfs), 300<<20, shm.Disk{Size: 300 << 20}))
			expect := func(want, options string, change edit) {
				disk := fresh
				if change != nil {
					file := must(os.Create(filepath.Join(t.TempDir(), "image")))
					defer file.Close()
					if err := disk.Save([]*os.File{file}); err != nil {
						t.Fatal(err)
					}
					change(t, file)
					disk.Pages = must(shm.ReadPages(file))
				}
				got := must(image.Check(t.Context(), strings.Fields(fs.fsck+options), disk))
				if verdictOf(got) != want || want != "clean" && !strings.Contains(got.Output(), "\n") {
					t.Errorf("the image is %s, want %s:\n%s", verdictOf(got), want, got.Output())
				}
				if strings.Contains(got.Output(), "Linux version") {
					t.Errorf("it tells of this host:\n%s", got.Output())
				}
			}
			expect("clean", "", nil)
			expect("damaged", "", fs.damage)
			expect("inconclusive", " --no-such-option", nil)
			if fs.newer != nil {
				expect("inconclusive", "", fs.newer)
			}
		})
	}
}

func TestAnyOtherFsckIsReadAsItsManualSays(t *testing.T) {
	for script, want := range map[string]string{
		"exit 1": "damaged", "exit 4": "damaged", "exit 12": "damaged",
		"exit 8": "inconclusive", "exit 16": "inconclusive", "exit 127": "inconclusive",
		"kill -SEGV $$": "inconclusive",
	} {
		got := must(image.Check(t.Context(), []string{"sh", "-c", script}, shm.Disk{Size: 4096}))
		if verdictOf(got) != want {
			t.Errorf("after %q the image is %s, want %s", script, verdictOf(got), want)
		}
	}
}
