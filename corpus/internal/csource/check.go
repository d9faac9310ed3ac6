package csource

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

// A check is how a reproducer sees its breach again. The helpers that it names are in check.c.in.
type check struct {
	Text     string
	Call     int    // that shows it, or -1 if the files do
	Occasion string // a C expression that brings the files to that point, and says if that went wrong
	IsWrong  string // another
}

// checkOf looks for the very value that was seen, since no order of the calls gives that.
func checkOf(b *messages.Breach, first int) *check {
	if b == nil {
		return nil
	}
	c := &check{Text: literal([]byte(b.Text)), Call: -1, Occasion: "0"}
	name, member := literal([]byte(b.Path)), literal([]byte(b.Name))
	status, byteAt := "status_of("+name+")", "file_byte, "+name
	if b.Call != nil {
		c.Call = first + int(*b.Call)
		status, byteAt = "shown_status()", "shown_byte, NULL"
	}
	fsck := "NULL"
	if len(b.Fsck) > 0 {
		var words []string
		for _, word := range b.Fsck {
			words = append(words, literal([]byte(word)))
		}
		fsck = "(char *[]){" + strings.Join(words, ", ") + ", device, NULL}"
	}
	switch b.Witness {
	case messages.ByRemount, messages.ByFsck:
		c.Occasion = "remount(" + fsck + ")"
	case messages.ByPowerCut:
		c.Occasion = "shut_down() || remount(NULL) || remount(" + fsck + ")"
	}
	sample := fmt.Sprintf("%s, %d", literal(append(slices.Clone(b.Sample), 0)), len(b.Sample))
	c.IsWrong = map[string]string{
		messages.AspectResult:    fmt.Sprintf("results[%d] == %d", c.Call, b.Number),
		messages.AspectContents:  fmt.Sprintf("has_bytes(%s, %d, %s)", byteAt, b.Offset, sample),
		messages.AspectType:      fmt.Sprintf("(%s.st_mode & S_IFMT) == %#o", status, b.Number),
		messages.AspectMode:      fmt.Sprintf("(%s.st_mode & ~S_IFMT) == %#o", status, b.Number),
		messages.AspectSize:      fmt.Sprintf("%s.st_size == %d", status, b.Number),
		messages.AspectLinks:     fmt.Sprintf("%s.st_nlink == %d", status, b.Number),
		messages.AspectOwner:     fmt.Sprintf("owner_of(%s) == %#xUL", status, uint64(b.Number)),
		messages.AspectAttribute: fmt.Sprintf("has_attribute(%s, %s, %d, %s)", name, member, b.Number, sample),
		messages.AspectEntry:     fmt.Sprintf("entries(%s, %s) == %d", name, member, max(0, b.Number)),
		messages.AspectError:     fmt.Sprintf("read_error(%s) == %d", name, b.Number),
		messages.AspectImage:     "0",
		messages.AspectMount:     "0",
	}[b.Aspect]
	if b.Aspect == messages.AspectContents && len(b.Sample) > 0 && b.Sample[0] == observed.Poison {
		c.IsWrong = fmt.Sprintf("is_foreign(%s, %d)", byteAt, b.Offset) // another disk's free space holds other bytes
	}
	return c
}
