package config_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/vmhost/internal/config"
)

func TestALaterFileChangesOnlyWhatItNames(t *testing.T) {
	entries := config.Entries{}
	for _, text := range []string{
		`[a]
		mkfs = "mkfs.a -L 'x y'"
		fsck = "fsck.a"
		size = "2 MiB"
		remounts = ["discard"]
		profiles.old.mount_options = "o"`,
		`[a]
		size = "3 MB"
		remounts = []
		profiles.new.mkfs_options =` + "\u00a0" + `"-n"`,
	} {
		if err := entries.Read("c", strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
	}
	want := config.Entry{
		Mkfs:     config.Command{Words: []string{"mkfs.a", "-L", "x y"}},
		Fsck:     config.Command{Words: []string{"fsck.a"}},
		Size:     config.Size{Bytes: 733 * 4096},
		Remounts: []string{},
		Profiles: map[string]config.Profile{"old": {MountOptions: "o"}, "new": {MkfsOptions: "-n"}},
	}
	if !reflect.DeepEqual(entries["a"], want) {
		t.Errorf("got %+v", entries["a"])
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"[a]\n\nmkfs = mkfs.a":                                   "c:3: ",
		"[a]\nmfks = \"x\"":                                      `c:2: "a.mfks" is no key`,
		"[a]\nsize = \"1 GiB\"":                                  `c:2: give a size from "1 MiB" to "384 MiB"`,
		"[a]\nsize = 64":                                         "c:2: ",
		"[a]\nkconfig = \"CONFIG_A=y\"":                          "c:2: a TOML string does not fit here",
		"# a\n[a]\nmkfs = \"x\"":                                 "c:3: a has a mkfs and no size",
		"[a]\nmkfs = \"x 'y\"":                                   "c:2: the command leaves a quote open",
		"[a]\nkconfig = [\n\"CONFIG_A=m\"]":                      `c:3: "CONFIG_A=m" is no kernel option that can be built in`,
		"[a]\nfolders = [\"../x\"]":                              `c:2: "../x" is not within the kernel tree`,
		"\n[Big]":                                                `c:2: "Big" cannot be a name`,
		"[xfs.profiles]\n\nall = {}":                             `c:3: "all" cannot be a name`,
		"[tmpfs.profiles.p]\nmkfs_options = \"-x\"":              "c:1: in p of tmpfs, the mkfs_options",
		"[a.profiles.p]\nextras = [\"x\"]":                       `c:1: in p of a, "x" is no extra: there are casefold,`,
		"[a.profiles.p]\nmore_disks = [\"300 MiB\", \"99 MiB\"]": "up to 3 further disks together",
		"[a]\n[a]": "c:2: ",
		strings.Repeat("# comment\n", 200_000) + "x": "limit of 1 MiB",
	} {
		entries := config.Entries{}
		err := entries.Read("c", strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) || len(entries) > 0 {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
