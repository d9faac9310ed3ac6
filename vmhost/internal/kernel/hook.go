package kernel

import (
	"fmt"
	"regexp"
)

// A hook is one edit to the mirror of the kernel source. It is anchored on
// what the code says, not on a version or a line, and it moves no line, so
// that reports match the user's tree.
type hook struct {
	purpose     string
	file        string
	anchor      *regexp.Regexp
	replacement string
}

// replace rewrites every match of pattern. The replacement may use $0, $1…
func replace(purpose, file, pattern, replacement string) hook {
	return hook{purpose, file, regexp.MustCompile(pattern), replacement}
}

// before puts code ahead of every statement that matches pattern.
func before(purpose, file, pattern, code string) hook {
	return replace(purpose, file, pattern, code+" $0")
}

// onEntry puts code at the top of every function whose name matches pattern.
func onEntry(purpose, file, pattern, code string) hook {
	return replace(purpose, file, `(?m)^(?:\w.*[ *])?(?:`+pattern+`)\([^;{]*\)\n\{`, "$0 "+code)
}

// A MissingHookError says that a kernel lacks the code that a hook attaches to.
type MissingHookError struct {
	Purpose, File string
}

func (e *MissingHookError) Error() string {
	return fmt.Sprintf("no place in %s for the hook on %s: use Linux 6.12, or port the hook (docs/guest.md)", e.File, e.Purpose)
}

// applyHooks returns the text of file with all its hooks in place.
func applyHooks(file string, text []byte) ([]byte, error) {
	for _, h := range hooks {
		if h.file != file {
			continue
		}
		if !h.anchor.Match(text) {
			return nil, &MissingHookError{h.purpose, h.file}
		}
		text = h.anchor.ReplaceAll(text, []byte(h.replacement))
	}
	return text, nil
}
