package debuginfo

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

var nestedMember = regexp.MustCompile(`->(\w+\.(\w+))`)

// markAccessors finds the helpers of members that are wrapped in a struct so that nothing else can touch them.
// Every access to inode.i_state is at a line of inode_state_read or its like, which tells a reader nothing.
// Such a helper is inlined from a header, and is named after the wrapped member, as are those that call it.
func markAccessors(t *messages.SiteTable) {
	wrapped := wrappedMembers(t.Structs)
	accessors := map[uint32]bool{}
	words := make([]string, len(t.LineText))
	for line, text := range t.LineText {
		if match := nestedMember.FindStringSubmatch(text); match != nil && wrapped[match[1]] {
			words[line] = strings.Trim(match[2], "_")
		}
	}
	for innermost, line := range t.FrameLine {
		frame := uint32(innermost)
		for words[line] != "" && isHelperFor(t, frame, words[line]) {
			accessors[frame] = true
			frame = t.FrameCaller[frame]
		}
	}
	t.Accessors = slices.Sorted(maps.Keys(accessors))
}

// wrappedMembers returns each member whose type is a struct of one member, with that one: i_state.__state.
func wrappedMembers(structs []*messages.Struct) map[string]bool {
	wrapped := map[string]bool{}
	for _, s := range structs {
		for _, m := range s.Members {
			if inner := structs[m.Type].Members; len(inner) == 1 {
				wrapped[m.Name+"."+inner[0].Name] = true
			}
		}
	}
	return wrapped
}

func isHelperFor(t *messages.SiteTable, frame uint32, word string) bool {
	function := t.Names[t.FrameFunction[frame]]
	file := t.Names[t.LineFile[t.FrameLine[frame]]]
	return t.FrameCaller[frame] != 0 && strings.HasSuffix(file, ".h") &&
		strings.Contains("_"+function+"_", "_"+word+"_")
}
