// Package observed reads the log of a guest: what its calls returned, what its files held, and what its disk
// was asked. Unlike a trace, a log is judged where it was made, and is not stored.
package observed

import (
	"cmp"
	"math"

	"golang.org/x/sys/unix"
)

// Never is the Time of what did not happen.
const Never Time = math.MaxInt

// Poison is each byte of the disk's free space, and of whatever has been discarded.
const Poison = 0xf5

// Remount is the executor's second mount, and labels the survey after it. The one before is labelled trace.Unmount.
const Remount = 0xffff0003

// An Ending is what follows the survey at the end of a program. These mirror enum fsrace_ending.
type Ending int64

// The first leaves the survey out.
const (
	NoSurvey Ending = iota - 1
	ThenUnmount
	ThenRemount
	ThenStop
)

// A Time is a place in the log.
type Time int

// A Log is that of one run.
type Log struct {
	Calls    map[uint32]Call   // by index, with the executor's own
	Surveys  map[uint32]Survey // by label
	Requests []Request         // up to the unmount
	Missed   []string          // the paths that a workload looked for in vain, outside the file system under test
}

// A Call is one that has begun.
type Call struct {
	Began, Returned Time
	Result          int64
	Shown           []byte // the start of its buffer, if the program asked for that
}

// Call returns one that never began if the log has none of an index.
func (l *Log) Call(index uint32) Call {
	if call, began := l.Calls[index]; began {
		return call
	}
	return Call{Began: Never, Returned: Never}
}

// Succeeded reports whether the call returned, and with no error.
func (c Call) Succeeded() bool { return c.Returned != Never && c.Result >= 0 }

// Precedes reports whether the call returned before another began.
func (c Call) Precedes(other Call) bool { return c.Returned < other.Began }

// Overlaps reports whether two calls were under way at once.
func (c Call) Overlaps(other Call) bool { return c.Began < other.Returned && other.Began < c.Returned }

// A Survey is what some paths held at one time.
type Survey map[string]*Node

// At returns what a path held. One that was not surveyed held nothing.
func (s Survey) At(path string) *Node { return cmp.Or(s[path], &Node{}) }

// A Node is what one path held. If there is no such path, its Mode is 0.
type Node struct {
	Status
	Error      unix.Errno // the first that reading it gave
	Contents   Contents   // of a file, or a link's target
	Names      []string   // in a folder
	Attributes map[string]string
	Unread     bool // it has more contents or names than a survey takes
}

// A Status is what stat returns, less what may change by itself.
type Status struct {
	Device, Inode, Links uint64
	Mode, User, Group    uint32
	Size                 int64
}

// Type is the S_IFMT part of the mode.
func (s Status) Type() uint32 { return s.Mode & unix.S_IFMT }

// IsSameInode reports whether two statuses of one run are of one object, or of one that took another's number.
func (s Status) IsSameInode(other Status) bool {
	return s.Device == other.Device && s.Inode == other.Inode && s.Type() == other.Type()
}

// A Request is one that changes the disk.
type Request struct {
	Offset, Size int64
	Data         []byte // nil for a discard, and for a flush, which has no Size
	Forced       bool   // it is durable once it is complete
	DiskSize     int64  // for a flush, of the disk that begins at Offset; 0 if the guest has but one

	Submitted, Completed Time
}

// IsFlush reports whether the request only empties a disk's cache.
func (r Request) IsFlush() bool { return r.Size == 0 }

// Flushes reports whether the request is a flush that makes another durable.
func (r Request) Flushes(other Request) bool {
	onItsDisk := r.DiskSize == 0 || r.Offset <= other.Offset && other.Offset < r.Offset+r.DiskSize
	return r.IsFlush() && other.Completed < r.Submitted && onItsDisk
}
