package index

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A member of a lock's own struct says nothing of which lock it is.
var withinLock = regexp.MustCompile(`_map$|^(raw_)?spinlock\.`)

// Nor does a field's name fit one of an array, or the spinlock with which a mutex or a semaphore guards its waiters.
var partOfField = regexp.MustCompile(`\[]|\w\.wait_lock\b`)

// LockName names the lock that a record takes, by the field that it is. Lockdep's
// own name is that of a class, such as &sb->s_type->i_lock_key, and is the better
// only for its pseudo-locks and for a part of a field.
func (r *Run) LockName(seq int) string {
	taken, field := &r.Trace[seq], r.Field(seq).Outer
	class := strings.TrimPrefix(r.Sites.Text(taken.Size), "&")
	switch lock := lockset.LockOf(taken); {
	case lock.Kind == trace.BitLock && field != "":
		return fmt.Sprintf("%s bit %d", field, lock.Bit)
	case lock.Kind == trace.BitLock:
		return bitOfAWord(lock)
	case lock.Kind == trace.SeqLock && field == "":
		return "a sequence count"
	case lock.Kind == trace.SeqLock:
		return field
	case strings.HasPrefix(class, "("): // a work item or a timer, whose map is copied to a stack while it runs
		return class
	case field != "" && !withinLock.MatchString(field) && !partOfField.MatchString(r.Field(seq).Name):
		return field
	default:
		return cmp.Or(class, "a lock")
	}
}

// LockNameAt is LockName for all the locks that pass through one place, of which the record takes one. A shared
// helper handles the bit locks of many fields, so a bit lock has its field's name only where the source mentions it.
func (r *Run) LockNameAt(place trace.PC, seq int) string {
	lock, field := lockset.LockOf(&r.Trace[seq]), r.Field(seq).Outer
	member := strings.TrimSuffix(field[strings.LastIndex(field, ".")+1:], "[]")
	mentions := func(frame *messages.Frame) bool { return strings.Contains(frame.Text, member) }
	if lock.Kind == trace.BitLock && !slices.ContainsFunc(r.Sites.Frames(uint32(place)), mentions) {
		return bitOfAWord(lock)
	}
	return r.LockName(seq)
}

func bitOfAWord(lock lockset.Lock) string { return fmt.Sprintf("bit %d of a word", lock.Bit) }
