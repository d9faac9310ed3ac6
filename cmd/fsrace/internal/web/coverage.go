package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
)

// These pages count as `fsrace coverage` and the lcov file do, with the same code.

func (s Site) readCoverage(ctx context.Context, c *messages.Campaign) (*coverage.Set, *messages.SiteTable, error) {
	sites, sitesErr := s.Sites(ctx, s.Store, c)
	reached, err := query.ReadCoverage(ctx, s.Store.Bus, c)
	return reached, sites, cmp.Or(sitesErr, err)
}

// A column is one of a table of tallies, which a visitor can sort by.
type column struct {
	Key, Heading string
	compare      func(a, b coverage.Tally) int
}

func largestFirst[N cmp.Ordered](of func(coverage.Tally) N) func(a, b coverage.Tally) int {
	return func(a, b coverage.Tally) int { return cmp.Compare(of(b), of(a)) }
}

var columns = []column{
	{"name", "Name", func(a, b coverage.Tally) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Function, b.Function))
	}},
	{"share", "Share", largestFirst(func(t coverage.Tally) float64 { return float64(t.Reached) / float64(t.Blocks) })},
	{"reached", "Reached", largestFirst(func(t coverage.Tally) int { return t.Reached })},
	{"missed", "Not reached", largestFirst(coverage.Tally.Missed)},
	{"blocks", "Basic blocks", largestFirst(func(t coverage.Tally) int { return t.Blocks })},
	{"orders", "Forced orders", largestFirst(func(t coverage.Tally) int { return t.Orders })},
}

// A sorting is the head of such a table.
type sorting struct {
	Columns []column
	By      column
}

func sortingBy(key string) sorting {
	return sorting{columns, columns[max(0, slices.IndexFunc(columns, func(c column) bool { return c.Key == key }))]}
}

func (s sorting) sorted(tallies []coverage.Tally) []coverage.Tally {
	slices.SortFunc(tallies, columns[0].compare)
	slices.SortStableFunc(tallies, s.By.compare)
	return tallies
}

type filesTable struct {
	sorting
	Own, Others []coverage.Tally // the file system's files, and the others that were reached
	Sum         coverage.Tally   // of its own
	Problem     error            // the rest of a campaign's page needs no site table
}

func (s Site) filesTable(ctx context.Context, c *messages.Campaign, sortKey string) *filesTable {
	reached, sites, err := s.readCoverage(ctx, c)
	if err != nil {
		return &filesTable{Problem: err}
	}
	t := &filesTable{sorting: sortingBy(sortKey)}
	for _, file := range t.sorted(coverage.ByFile(reached.Blocks(sites))) {
		if file.Within(c.OwnFolders()...) {
			t.Own = append(t.Own, file)
		} else if file.Reached > 0 {
			t.Others = append(t.Others, file)
		}
	}
	t.Sum = coverage.Sum(t.Own, c.OwnFolders()...)
	return t
}

type filePage struct {
	query.Standing
	sorting
	File           string
	Sum            coverage.Tally
	Functions      []coverage.Tally
	FirstLines     map[string]uint32 // by function
	Lines          []sourceLine
	Ran, Countable int // lines
}

type sourceLine struct {
	*coverage.Line // nil if no block starts on it
	Number         int
	Text           string
}

func (s Site) file(r *http.Request) (p filePage, err error) {
	if p.Standing, err = s.standing(r); err != nil {
		return p, err
	}
	reached, sites, err := s.readCoverage(r.Context(), p.Campaign)
	if err != nil {
		return p, err
	}
	lines, err := query.ReadLines(r.Context(), s.Store.DB, reached, sites, p.Campaign)
	if p.File = r.PathValue("file"); err != nil || lines[p.File] == nil {
		return p, cmp.Or(err, notFound("this kernel has no instrumented file %q", p.File))
	}
	p.sorting = sortingBy(r.URL.Query().Get("sort"))
	isElsewhere := func(t coverage.Tally) bool { return t.File != p.File }
	p.Functions = p.sorted(slices.DeleteFunc(reached.Blocks(sites), isElsewhere))
	p.Sum, p.FirstLines = coverage.Sum(p.Functions, p.File), map[string]uint32{}
	for _, function := range lines.Functions(p.File) {
		p.FirstLines[function.Name] = function.First
		p.Ran, p.Countable = p.Ran+function.Ran, p.Countable+function.Lines
	}
	source, err := sites.Source(p.File)
	for i, text := range source {
		p.Lines = append(p.Lines, sourceLine{lines[p.File][uint32(i+1)], i + 1, text})
	}
	return p, err
}
