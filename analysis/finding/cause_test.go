package finding_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/messages"
)

func raceUnder(lock, field, writer, reader string) finding.Entry {
	race := fixture.RaceOn(field, writer, reader)
	race.First.Locks = []*messages.HeldLock{{Name: lock}}
	return finding.Entry{Finding: race.AsFinding()}
}

func TestOnlyFieldsOfOneStructWithOneCauseAreJoined(t *testing.T) {
	first := raceUnder("a", "inode.1", "set", "get")
	judged, predicted, elsewhere := raceUnder("a", "inode.2", "set", "get"), raceUnder("a", "inode.2", "set", "get"),
		raceUnder("a", "inode.2", "set", "get")
	judged.Triage = &messages.Triage{Verdict: "bug"}
	predicted.Confirmed = false
	elsewhere.Fs = "xfs"
	for name, c := range map[string]struct {
		others []finding.Entry
		want   string
	}{
		"the same functions":       {[]finding.Entry{raceUnder("b", "inode.2", "set", "get")}, "inode.1+inode.2"},
		"the same writer and lock": {[]finding.Entry{raceUnder("a", "inode.2", "set", "peek")}, "inode.1+inode.2"},
		"another lock":             {[]finding.Entry{raceUnder("b", "inode.2", "set", "peek")}, "inode.1 inode.2"},
		"another writer":           {[]finding.Entry{raceUnder("a", "inode.2", "put", "get")}, "inode.1 inode.2"},
		"another struct":           {[]finding.Entry{raceUnder("a", "page.2", "set", "get")}, "inode.1 page.2"},
		"a verdict":                {[]finding.Entry{judged}, "inode.1 inode.2"},
		"a prediction":             {[]finding.Entry{predicted}, "inode.1 inode.2"},
		"another file system":      {[]finding.Entry{elsewhere}, "inode.1 inode.2"},
		"a second cause too": {
			[]finding.Entry{raceUnder("a", "inode.2", "set", "get"), raceUnder("a", "inode.2", "put", "get")},
			"inode.1 inode.2",
		},
		"no chain of causes": {
			[]finding.Entry{raceUnder("b", "inode.2", "set", "get"), raceUnder("b", "inode.3", "set", "peek")},
			"inode.1+inode.2 inode.3",
		},
		"globals": {
			[]finding.Entry{raceUnder("a", "x", "set", "get"), raceUnder("a", "y", "set", "get")}, "inode.1 x y",
		},
	} {
		var causes []string
		for _, cause := range finding.ByCause(finding.Grouped(append(c.others, first))) {
			var fields []string
			for _, group := range cause {
				fields = append(fields, group[0].Field)
			}
			causes = append(causes, strings.Join(fields, "+"))
		}
		if got := strings.Join(causes, " "); got != c.want {
			t.Errorf("with %s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestBreachesThatCameAboutAlikeAreJoined(t *testing.T) {
	const loss, damage = messages.KindDataLoss, messages.KindDamagedImage
	var entries []finding.Entry
	add := func(id, kind, witness, title string) {
		b := &messages.Breach{Kind: kind, Witness: witness}
		if _, intruder, found := strings.Cut(title, " for "); found {
			b.Intruders = []string{intruder}
		}
		entries = append(entries, finding.Entry{Finding: &messages.Finding{
			Id: id, Group: id, Fs: "ext4", Kind: kind, Title: id[:1] + title, Confirmed: true, Breach: b,
		}})
	}
	add("a1", damage, messages.ByFsck, " bad bitmap, if write is parked for fsync")
	add("a2", damage, messages.ByFsck, " bad bitmap, if read is parked for sync")
	add("b", damage, messages.ByFsck, " bad count, if write is parked for fsync")
	add("c1", loss, messages.ByPowerCut, " wrong name, if the I/O of write is parked for fsync")
	add("c2", loss, messages.ByPowerCut, " wrong size, if write is parked for fsync")
	add("d", loss, messages.ByRemount, " wrong size, if write is parked for fsync")
	add("e", loss, messages.ByPowerCut, " wrong size, if write is parked for sync")
	add("f", loss, messages.ByPowerCut, " wrong size")
	add("g", loss, messages.ByPowerCut, " wrong name")
	var causes []string
	for _, cause := range finding.ByCause(finding.Grouped(entries)) {
		var ids []string
		for _, group := range cause {
			ids = append(ids, group[0].Id)
		}
		causes = append(causes, strings.Join(ids, "+"))
	}
	if got := strings.Join(causes, " "); got != "a2+a1 b c1+c2 d e f g" {
		t.Errorf("got %q", got)
	}
}
