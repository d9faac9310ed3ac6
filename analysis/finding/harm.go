package finding

import (
	"regexp"

	"github.com/fsrace/fsrace/messages"
)

// A gravity is what some harm does to a kernel. The lowest is the worst.
type gravity int

const (
	useAfterFree gravity = iota
	badMemory            // an oops, or a corrupt list or reference count
	lostData             // or a damaged image
	deadlock
	hang
	wrongResult
	otherFailure // such as a BUG(), an assertion or a panic
	warning
)

// A crash has only its title to tell by. docs/reference/evidence.md lists those.
var crashTitles = []struct {
	*regexp.Regexp
	gravity
}{
	{regexp.MustCompile(`^hang\b`), hang},
	{regexp.MustCompile(`NULL pointer dereference|unable to handle|general protection fault|stack segment|` +
		`lib/(list_debug|refcount)\.c|list_(add|del) corruption`), badMemory},
	{regexp.MustCompile(`^WARNING|sleeping function called|scheduling while atomic`), warning},
}

func gravityOf(f *messages.Finding) gravity {
	switch f.Kind {
	case messages.KindUseAfterFree:
		return useAfterFree
	case messages.KindDataLoss, messages.KindDamagedImage:
		return lostData
	case messages.KindWrongResult:
		return wrongResult
	case messages.KindDeadlock:
		return deadlock
	case messages.KindCrash:
		for _, title := range crashTitles {
			if title.MatchString(f.Title) {
				return title.gravity
			}
		}
	}
	return otherFailure
}

// IsHarm reports whether the entry is harm that has happened, and that no verdict hides.
func (e Entry) IsHarm() bool { return e.Harmful() && e.Shown() }

// IsCandidate reports whether the entry is harm that is only predicted. Most such are false: they steer a
// campaign, and are no result of it.
func (e Entry) IsCandidate() bool { return e.Harmful() && !e.Confirmed }
