package kcsan_test

import (
	"fmt"
	"mime/quotedprintable"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/kcsan"
	"github.com/fsrace/fsrace/messages/textfile"
)

// sample reads kcsan.txt, which is as stock KCSAN printed it in Linux 6.12.122, or another.
func sample(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parse(text string) []kcsan.Report { return kcsan.Parse(strings.Split(text, "\n")) }

func summary(reports []kcsan.Report) (text string) {
	for _, r := range reports {
		text += fmt.Sprint(r.Title(), " ", r.Release, " ", r.Syscalls())
		for _, side := range r.Sides {
			text += fmt.Sprint("; ", side, ", ", side.Size, " ", side.Marked, " ", len(side.Stack))
		}
	}
	return text
}

func TestAReportIsReadHoweverItHasTravelled(t *testing.T) {
	const want = "__ext4_handle_dirty_metadata / jbd2_journal_commit_transaction 6.12.122 [fallocate]; " +
		"the read in __ext4_handle_dirty_metadata, 8 false 14; the write in jbd2_journal_commit_transaction, 8 false 5"
	report := sample(t, "kcsan.txt")
	prefixed := func(prefix, text string) string {
		return regexp.MustCompile(`(?m)^`).ReplaceAllString(text, prefix)
	}
	wrapped := func(text string) string {
		return regexp.MustCompile(`(?m)^(.{30,44}) `).ReplaceAllString(text, "$1\n")
	}
	var encoded strings.Builder
	w := quotedprintable.NewWriter(&encoded)
	if _, err := fmt.Fprint(w, prefixed("[   12.345678] ", report)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"as printed": report,
		"dmesg":      prefixed("[   12.345678][ T171] ", report),
		"dmesg -T":   prefixed("[Fri Dec 25 18:56:29 2026] ", report),
		"dmesg -r":   prefixed("<3>[   12.345678] ", report),
		"syslog":     prefixed("Dec 25 18:56:29 box kernel: [   12.345678] ", report),
		"/dev/kmsg":  prefixed("3,812,12345678,-;", report),
		"a reply": "Subject: Re: [syzbot] KCSAN: data-race in __ext4_handle_dirty_metadata /\n" +
			" jbd2_journal_commit_transaction (2)\n\n" + prefixed("> > ", wrapped(report)),
		"with a remark": strings.Replace(prefixed("> ", report), "> write to",
			"\nThis read is of j_flags, see fs/jbd2.\n\n> write to", 1),
		"CRLF":             "\ufeff" + strings.ReplaceAll(wrapped(prefixed("[   12.345678] ", report)), "\n", "\r\n"),
		"quoted-printable": encoded.String(),
		"partly encoded":   "=3D=3D flags=10 =zz\n" + strings.ReplaceAll(report, "read to", "re=\nad to"),
		"twice":            report + "other news\n" + report,
		"in a module":      regexp.MustCompile(`(?m)^ \w*ext4.*`).ReplaceAllString(report, "$0 [ext4]"),
		"of a clone":       strings.ReplaceAll(report, "dirty_metadata", "dirty_metadata.isra.0"),
	} {
		lines, err := textfile.LinesUpTo(name, strings.NewReader(text), 1<<20)
		if got := summary(kcsan.Parse(lines)); err != nil || got != want {
			t.Errorf("%s: %s (%v)", name, got, err)
		}
	}
}

func FuzzKCSANReport(f *testing.F) {
	f.Add(sample(f, "kcsan.txt"))
	f.Add(sample(f, "symbolised.txt"))
	f.Add("KCSAN: data-race in f+0x1/0x2\n" +
		"race at unknown origin, with read to 0x1 of 4 bytes by task 1 on cpu 0:\n f+0x1/0x2")
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range parse(text) {
			sides := slices.DeleteFunc([]string{r.Sides[0].Function(), r.Sides[1].Function()}, func(name string) bool {
				return name == ""
			})
			slices.Sort(sides)
			if len(sides) == 0 || !slices.Equal(sides, r.Functions) {
				t.Fatalf("the sides of %q are in %q", r.Functions, sides)
			}
		}
	})
}

func TestTwoReportsAreToldApart(t *testing.T) {
	reports := parse(sample(t, "kcsan.txt") + sample(t, "symbolised.txt"))
	if len(reports) != 2 || reports[1].Sides[0].Reordered || !reports[1].Sides[1].Reordered {
		t.Error(summary(reports))
	}
}
