package xfstests

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages/textfile"
)

const configFile = "local.config"

// A config is the tree's own, less what it says of devices and folders: the guest has others.
type config struct {
	text     string
	sections []section
}

type section struct{ name, fs string }

var (
	sectionHeading = regexp.MustCompile(`^\[([\w-]+)\]`)
	assignment     = regexp.MustCompile(`^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^"'#\s]*)`)
	guestsOwn      = regexp.MustCompile(`^(FSTYP|TEST_DIR|SCRATCH_MNT|RESULT_BASE|USE_EXTERNAL|\w+DEV(_POOL)?)$`)
)

// readConfig takes a missing file for an empty one. A section has the file system of the one before, unless it says.
func readConfig(name string) (c config, err error) {
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, fmt.Errorf("%w: %w", ErrBad, err)
	}
	defer file.Close()
	lines, err := textfile.Lines(name, file)
	if err != nil {
		return c, fmt.Errorf("%w: %w", ErrBad, err)
	}
	var fstyp string
	for _, line := range lines {
		if heading := sectionHeading.FindStringSubmatch(line); heading != nil {
			c.sections = append(c.sections, section{heading[1], fstyp})
		}
		set := assignment.FindStringSubmatch(line)
		if set != nil && set[1] == "FSTYP" && len(c.sections) > 0 {
			fstyp = set[2]
			c.sections[len(c.sections)-1].fs = fstyp
		}
		if set != nil && set[1] != "RECREATE_TEST_DEV" && guestsOwn.MatchString(set[1]) {
			line = ":" // it may be all that a branch of a script has
		}
		c.text += line + "\n"
	}
	return c, nil
}

// sectionsFor returns one empty name if the configuration has no sections.
func (c config) sectionsFor(fs string, named []string) ([]string, error) {
	var suitable []string
	for _, s := range c.sections {
		if s.fs == "" || s.fs == fs {
			suitable = append(suitable, s.name)
		}
	}
	for _, name := range named {
		if !slices.Contains(suitable, name) {
			return nil, fmt.Errorf("%s has no section %q for %s: it has [%s]",
				configFile, name, fs, strings.Join(suitable, " "))
		}
	}
	switch {
	case len(named) > 0:
		return named, nil
	case len(c.sections) == 0:
		return []string{""}, nil
	case len(suitable) == 0:
		return nil, fmt.Errorf("%s has no section for %s: add one with FSTYP=%[2]s", configFile, fs)
	default:
		return suitable, nil
	}
}
