package bench

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/messages/textfile"
	"github.com/fsrace/fsrace/vmhost"
)

// A Bug is a row of a benchmark's table. Its patch puts the bug into a kernel.
type Bug struct {
	ID      string `json:"id"`
	FS      string `json:"fs"`
	Profile string `json:"profile"`
	Kind    string `json:"kind"` // in the table's own words, which need not be a finding's

	patch vmhost.Diff
}

const bugTable = "bugs.tsv"

var (
	bugColumns = []string{"id", "fs", "profile", "kind"}
	bugID      = regexp.MustCompile(`^\w[\w.-]*$`) // it names files
)

// readBugs returns those of a folder that are named, or else all, in the order of the table.
func readBugs(dir string, only []string, catalog *vmhost.Catalog) ([]Bug, error) {
	table := filepath.Join(dir, bugTable)
	bugs, err := jobs.ReadFile(table, "give a folder with "+bugTable+" and a file ID.patch for each row", parseBugs)
	if err != nil {
		return nil, err
	}
	for _, id := range only {
		if !slices.Contains(idsOf(bugs), id) {
			return nil, jobs.BadInputf("%s has no bug %q: give --only any of %s",
				table, id, strings.Join(idsOf(bugs), ", "))
		}
	}
	bugs = slices.DeleteFunc(bugs, func(b Bug) bool { return len(only) > 0 && !slices.Contains(only, b.ID) })
	for i, bug := range bugs {
		if err := bug.checkTarget(catalog); err != nil {
			return nil, jobs.BadInputf("%s: %w", table, err)
		}
		advice := "add the patch of " + bug.ID + ", or leave that bug out with --only"
		if bugs[i].patch, err = jobs.ReadFile(filepath.Join(dir, bug.ID+".patch"), advice, readDiff); err != nil {
			return nil, err
		}
	}
	return bugs, nil
}

func parseBugs(name string, r io.Reader) (bugs []Bug, err error) {
	lines, err := textfile.Lines(name, r)
	if err != nil {
		return nil, err
	}
	header := cellsOf(strings.ToLower(lines[0]))
	for _, column := range bugColumns {
		if !slices.Contains(header, column) {
			return nil, fmt.Errorf("%s:1: there is no column %s: begin with the names %s, with tabs between them",
				name, column, strings.Join(bugColumns, ", "))
		}
	}
	for i, line := range lines[1:] {
		if strings.TrimSpace(line) == "" {
			continue
		}
		bug, err := parseBug(header, cellsOf(line))
		if err == nil && slices.Contains(idsOf(bugs), bug.ID) {
			err = fmt.Errorf("an earlier row has the id %s too: give each bug its own", bug.ID)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+2, err)
		}
		bugs = append(bugs, bug)
	}
	if len(bugs) == 0 {
		return nil, fmt.Errorf("%s names no bug: add a row for each patch", name)
	}
	return bugs, nil
}

func cellsOf(line string) []string {
	cells := strings.Split(line, "\t")
	for i := range cells {
		cells[i] = strings.Trim(strings.TrimSpace(cells[i]), `"`) // as a spreadsheet may save it
	}
	return cells
}

func parseBug(header, cells []string) (Bug, error) {
	row := map[string]string{}
	for _, column := range bugColumns {
		at := slices.Index(header, column)
		if at >= len(cells) || cells[at] == "" {
			return Bug{}, fmt.Errorf("the row has no %s: fill it in, with tabs between the cells", column)
		}
		row[column] = cells[at]
	}
	if !bugID.MatchString(row["id"]) {
		return Bug{}, fmt.Errorf("the id %q cannot name a file: use letters, digits, dots and dashes", row["id"])
	}
	return Bug{ID: row["id"], FS: strings.ToLower(row["fs"]), Profile: row["profile"], Kind: row["kind"]}, nil
}

func (b Bug) checkTarget(catalog *vmhost.Catalog) error {
	if names := catalog.Names(); !slices.Contains(names, b.FS) {
		return fmt.Errorf("%s has the unknown file system %q: write one of %s, or describe it for --config",
			b.ID, b.FS, strings.Join(names, ", "))
	}
	if profiles := catalog.Profiles(b.FS); !slices.Contains(profiles, b.Profile) {
		return fmt.Errorf("%s has the profile %q, which %s lacks: write one of %s",
			b.ID, b.Profile, b.FS, strings.Join(profiles, ", "))
	}
	return nil
}

func readDiff(name string, r io.Reader) (vmhost.Diff, error) {
	lines, err := textfile.Lines(name, r)
	return vmhost.Diff{Name: name, Text: strings.TrimSuffix(strings.Join(lines, "\n"), "\n") + "\n"}, err
}

func idsOf(bugs []Bug) (ids []string) {
	for _, bug := range bugs {
		ids = append(ids, bug.ID)
	}
	return ids
}
