package vmhost_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

func with(text string) (*vmhost.Catalog, error) {
	catalog := vmhost.Builtin()
	return catalog, catalog.Read("c", strings.NewReader(text))
}

func example(t testing.TB) string {
	text, err := os.ReadFile("../examples/exfat.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAFileSystemIsAddedHoweverItIsTyped(t *testing.T) {
	text := example(t)
	want := vmhost.FileSystem{
		Name: "exfat", Profile: "discard", Mkfs: []string{"mkfs.exfat", "--cluster-size", "32K"},
		Fsck: []string{"fsck.exfat", "-n"}, Size: 32 << 20,
		MountOptions: "discard", Kconfig: []string{"CONFIG_EXFAT_FS=y", "CONFIG_NLS_UTF8=y"},
		Folders: []string{"fs/exfat"},
	}
	for name, text := range map[string]string{
		"plain": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text,
		"tabs": strings.ReplaceAll(text, " = ", "\t=\t"), "comments": strings.ReplaceAll(text, "\n", " # why\n\n\t"),
	} {
		catalog, err := with(text)
		if got, _ := catalog.Find("exFAT", "discard"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAProfileIsAddedToAKnownFileSystem(t *testing.T) {
	catalog, err := with("[xfs.profiles.mine]\nmkfs_options = \"-L 'a b'\"\nmount_options = \"-o wsync -o noalign,\"")
	fs, _ := catalog.Find("xfs", "mine")
	got := vmhost.Quote(fs.Mkfs...) + " " + fs.MountOptions
	if err != nil || got != "mkfs.xfs -q -f -L 'a b' wsync,noalign" ||
		!slices.Contains(catalog.Profiles("xfs"), "quota") {
		t.Errorf("got %s, %v", got, err)
	}
	recalled, err := catalog.Recall(&messages.Campaign{Fs: "xfs", Mkfs: vmhost.Quote(fs.Mkfs...)})
	if err != nil || !slices.Equal(recalled.Mkfs, fs.Mkfs) || recalled.Size != fs.Size {
		t.Errorf("a campaign gives back %+v, %v", recalled, err)
	}
}

func TestAWorkFolderCannotChooseWhatRuns(t *testing.T) {
	_, err := vmhost.Builtin().Recall(&messages.Campaign{Fs: "xfs", Mkfs: "touch elsewhere"})
	if !vmhost.IsBadInput(err) {
		t.Errorf("got %v", err)
	}
}

func FuzzConfiguration(f *testing.F) {
	builtin, _ := os.ReadFile("filesystems.toml")
	f.Add(example(f))
	f.Add(string(builtin))
	located := regexp.MustCompile(`^c:(\d+:| larger)`)
	f.Fuzz(func(t *testing.T, text string) {
		catalog, err := with(text)
		if err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("the error names no line: %v", err)
		}
		for _, name := range catalog.Names() {
			for _, profile := range catalog.Profiles(name) {
				fs, err := catalog.Find(name, profile)
				if err != nil && !vmhost.IsBadInput(err) || err == nil && len(fs.Mkfs) > 0 && fs.Size == 0 {
					t.Fatalf("%+v, %v", fs, err)
				}
			}
		}
	})
}

// A campaign's id is made of what Quote gives.
func TestQuoteKeepsItsForm(t *testing.T) {
	got := vmhost.Quote("mkfs.ext4", "-O", "^has_journal,quota", "stride=4", "", "a b", "it's", "$x")
	if want := `mkfs.ext4 -O ^has_journal,quota stride=4 '' 'a b' 'it'\''s' '$x'`; got != want {
		t.Errorf("got %s", got)
	}
}
