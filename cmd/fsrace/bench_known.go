package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/messages/textfile"
)

// A knownRace is a line such as those of docs/known-races.txt.
type knownRace struct {
	name, fs, field string
	sides           [2][]string // the functions that may enclose each access
}

// knownJSON is a contract: add keys, and never change one. A side that never had the race has -1.
type knownJSON struct {
	Name   string  `json:"name"`
	Ours   float64 `json:"fsrace_seconds"`
	Theirs float64 `json:"kcsan_seconds"`
}

func readKnownRaces(name string) (races []knownRace, err error) {
	if name == "" {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, badInput{fmt.Errorf("%w: give --known a file such as docs/known-races.txt", err)}
	}
	defer file.Close()
	lines, err := textfile.Lines(name, file)
	if err != nil {
		return nil, badInput{err}
	}
	for i, line := range lines {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) == 5 {
			races = append(races, knownRace{words[0], words[1], words[2], [2][]string{strings.Split(words[3], ","), strings.Split(words[4], ",")}})
		} else if len(words) > 0 {
			return nil, badInput{fmt.Errorf("%s:%d: write a race as NAME FS FIELD FUNCTIONS FUNCTIONS, with commas and no spaces between one side's functions", name, i+1)}
		}
	}
	if len(races) == 0 {
		return nil, badInput{fmt.Errorf("%s names no race: give --known a file such as docs/known-races.txt", name)}
	}
	return races, nil
}

// foundAfter gives KCSAN, which names no field, any race of the two functions.
func (k knownRace) foundAfter(finds []actors.Find) float64 {
	between := func(a, b string) bool { return slices.Contains(k.sides[0], a) && slices.Contains(k.sides[1], b) }
	for _, find := range finds {
		if f := find.Functions; len(f) == 2 && (find.Field == "" || find.Field == k.field) && (between(f[0], f[1]) || between(f[1], f[0])) {
			return seconds(find.After)
		}
	}
	return -1
}

func timeKnownRaces(known []knownRace, fs string, s actors.Standings) []knownJSON {
	rows := []knownJSON{}
	named := slices.DeleteFunc(slices.Clone(s.Ours.Finds), func(f actors.Find) bool { return f.Field == "" })
	for _, k := range known {
		if k.fs == fs {
			rows = append(rows, knownJSON{k.name, k.foundAfter(named), k.foundAfter(s.Theirs.Finds)})
		}
	}
	return rows
}
