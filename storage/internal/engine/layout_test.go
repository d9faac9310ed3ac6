package engine

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyThePartsOfTablesAreParts(t *testing.T) {
	for name, want := range map[string]bool{
		"/ch/data/store/abc/abc-1/all_1_2_0":          true,
		"/ch/data/store/abc/abc-1/all_1_2_0/data.bin": false,
		"/ch/data/store/abc/abc-1/detached":           false,
		"/other/data/store/abc/abc-1/all_1_2_0":       false,
	} {
		if IsPart("/ch", name) != want {
			t.Errorf("%s is a part: %v", name, !want)
		}
	}
}

func TestAListedPartThatIsGoneIsFlaggedAsBroken(t *testing.T) {
	const table = "data/store/abc/abc-1/"
	dir := t.TempDir()
	list := table + "all_1_1_0\n" + table + "all_2_2_0\n"
	err := errors.Join(
		os.MkdirAll(filepath.Join(dir, table, "all_1_1_0"), 0o700),
		os.WriteFile(filepath.Join(dir, partList), []byte(list), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	if present, err := flagMissingParts(dir); err != nil || len(present) != 1 {
		t.Fatalf("these are present: %v (%v)", present, err)
	}
	flagged, err := os.ReadDir(filepath.Join(dir, table, "detached"))
	if len(flagged) != 1 || flagged[0].Name() != "broken_all_2_2_0" {
		t.Errorf("these are flagged: %v (%v)", flagged, err)
	}
	if left, err := os.ReadFile(filepath.Join(dir, partList)); err != nil || len(left) > 0 {
		t.Errorf("the list still has %q (%v)", left, err)
	}
}
