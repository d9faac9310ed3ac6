package jobs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/fsrace/fsrace/actors/cluster"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/vmhost"
)

type badInput struct{ error }

func (b badInput) Unwrap() error { return b.error }

// BadInput marks an error that the user can mend by asking for something else. It is nil for nil.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return badInput{err}
}

// BadInputf is BadInput of fmt.Errorf.
func BadInputf(format string, args ...any) error { return badInput{fmt.Errorf(format, args...)} }

// checkKind refuses a finding of a kind that has no oracle here.
func checkKind(what, kind string) error {
	if analysis.Knows(kind) {
		return nil
	}
	return BadInputf("%s is of the kind %.40q, which this fsrace does not know: use a newer one", what, kind)
}

var alwaysBadInput = []error{
	storage.ErrNoWorkFolder, storage.ErrReadOnly, storage.ErrNotOurs, bus.ErrBusy, db.ErrBadQuery, access.ErrBad,
	query.ErrNoSuchID, cluster.ErrOtherVersion,
}

// IsBadInput reports whether the user can mend an error by asking for something else.
func IsBadInput(err error) bool {
	_, marked := errors.AsType[badInput](err)
	return marked || vmhost.IsBadInput(err) ||
		slices.ContainsFunc(alwaysBadInput, func(kind error) bool { return errors.Is(err, kind) })
}

// ReadFile parses a file that the user has named, or stdin for "-". The advice is for one that does not open.
func ReadFile[T any](name, advice string, parse func(name string, r io.Reader) (T, error)) (parsed T, err error) {
	if name == "-" {
		parsed, err = parse("stdin", os.Stdin)
		return parsed, BadInput(err)
	}
	file, err := os.Open(name)
	if err != nil {
		return parsed, BadInputf("%w: %s", err, advice)
	}
	defer file.Close()
	parsed, err = parse(name, file)
	return parsed, BadInput(err)
}

// Printable keeps text from a guest or a file on one line, and from steering a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
