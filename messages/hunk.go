package messages

import "fmt"

// A Hunk is some lines of a file that a patch has changed, as the file is after it.
type Hunk struct {
	File        string
	First, Last uint32
}

// Has reports whether a line is one of them.
func (h Hunk) Has(file string, line uint32) bool {
	return h.First <= line && line <= h.Last && h.File == file
}

func (h Hunk) String() string {
	if h.First == h.Last {
		return fmt.Sprint(h.File, ":", h.First)
	}
	return fmt.Sprint(h.File, ":", h.First, "-", h.Last)
}
