// Package xfstests reads a built tree of xfstests, and makes workloads of it.
package xfstests

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// ErrBad marks a tree, a test or a section that cannot be run.
var ErrBad = errors.New("cannot run these xfstests")

// A Tree is a built one, as it is for one file system.
type Tree struct {
	dir, fs string
	groups  map[string][]string // by test, such as generic/001
	config  config
}

// Open only reads.
func Open(dir, fs string) (*Tree, error) {
	t := &Tree{dir: dir, fs: fs, groups: map[string][]string{}}
	if _, err := os.Stat(filepath.Join(dir, "common/preamble")); err != nil {
		return nil, fmt.Errorf("%w: %w: give the top folder of xfstests, of 2021 or later", ErrBad, err)
	}
	for _, built := range []string{"ltp/fsstress", "ltp/fsx", "tests/generic/group.list"} {
		if _, err := os.Stat(filepath.Join(dir, built)); err != nil {
			return nil, fmt.Errorf("%w: %s has no %s: run `make` there", ErrBad, dir, built)
		}
	}
	for _, folder := range t.testFolders() {
		list, _ := os.ReadFile(filepath.Join(dir, "tests", folder, "group.list")) // some have no tests of their own
		for line := range strings.Lines(string(list)) {
			row, _, _ := strings.Cut(line, "#")
			if words := strings.Fields(row); len(words) > 0 {
				t.groups[folder+"/"+words[0]] = words[1:]
			}
		}
	}
	var err error
	t.config, err = readConfig(filepath.Join(dir, configFile))
	return t, err
}

func (t *Tree) testFolders() []string { return []string{t.fs, "generic"} }

// A Choice picks tests as the arguments of ./check do.
type Choice struct {
	Tests, Groups                 []string // a test may be a pattern, such as generic/00?
	ExcludedTests, ExcludedGroups []string
	Sections                      []string // by default, those of the file system
}

// A Test is one under one section of the tree's configuration, if that has any.
type Test struct{ Name, Section string }

// Arguments are those for which ./check runs the test.
func (t Test) Arguments() []string {
	if t.Section == "" {
		return []string{t.Name}
	}
	return []string{"-s", t.Section, t.Name}
}

func (t Test) String() string {
	if t.Section == "" {
		return t.Name
	}
	return t.Name + " [" + t.Section + "]"
}

// Choose returns at least one test.
func (t *Tree) Choose(c Choice) (tests []Test, err error) {
	wanted, wantedErr := t.named(c.Tests, c.Groups)
	excluded, excludedErr := t.named(c.ExcludedTests, c.ExcludedGroups)
	sections, sectionsErr := t.config.sectionsFor(t.fs, c.Sections)
	if err := errors.Join(wantedErr, excludedErr, sectionsErr); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBad, err)
	}
	wanted = slices.DeleteFunc(wanted, func(name string) bool { return slices.Contains(excluded, name) })
	if len(wanted) == 0 {
		return nil, fmt.Errorf("%w: no test is chosen: name one such as generic/001, or a group with -g quick", ErrBad)
	}
	for _, section := range sections {
		for _, name := range wanted {
			tests = append(tests, Test{name, section})
		}
	}
	return tests, nil
}

// named returns each test once, in order. A pattern or a group that has none is an error, since it is mostly a slip.
func (t *Tree) named(patterns, groups []string) (names []string, err error) {
	add := func(what, given string, has func(name string, groups []string) bool) {
		before := len(names)
		for name, groups := range t.groups {
			if has(name, groups) {
				names = append(names, name)
			}
		}
		if len(names) == before {
			err = errors.Join(err, fmt.Errorf("%s has no %s %q for %s: see tests/generic/group.list there",
				t.dir, what, given, t.fs))
		}
	}
	for _, pattern := range patterns {
		add("test", pattern, func(name string, _ []string) bool {
			matches, _ := path.Match(strings.TrimPrefix(pattern, "tests/"), name)
			return matches
		})
	}
	for _, group := range groups {
		add("group", group, func(name string, groups []string) bool {
			// A group may be of one folder, as xfs/quick is.
			bare := strings.TrimPrefix(group, path.Dir(name)+"/")
			return bare == "all" || slices.Contains(groups, bare)
		})
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
