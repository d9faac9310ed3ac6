package observed

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// A Kind is that of an entry of a log. These mirror enum fsrace_entry_kind.
type Kind uint32

// The guest's abi.h says what each one's detail, value and bytes are.
const (
	Began Kind = iota + 1
	Returned
	Shown
	Surveyed
	Path
	Stat
	Data
	Names
	Attribute
	Unread
	Unreadable
	Written
	Discarded
	Flushed
	Completed
	Missed
)

// An Entry is the head of one, which its bytes follow up to a multiple of 8.
type Entry struct {
	Kind   Kind
	Detail uint32
	Value  int64
	Size   uint64
}

// StatSize is that of struct stat on x86-64.
const StatSize = 144

// ErrCorrupt marks a log that makes no sense.
var ErrCorrupt = errors.New("the guest's log is corrupt")

// Parse reads a log, which is not trusted. The result keeps parts of it.
func Parse(log []byte) (*Log, error) {
	p := parser{Log: &Log{Calls: map[uint32]Call{}, Surveys: map[uint32]Survey{}}, survey: Survey{}, node: &Node{}}
	for ; len(log) > 0; p.now++ {
		var e Entry
		head, err := binary.Decode(log, binary.LittleEndian, &e)
		if err != nil || e.Size > uint64(len(log)-head) {
			return nil, ErrCorrupt
		}
		data := log[head:][:e.Size]
		if e.Kind == Missed {
			p.Missed = append(p.Missed, string(data))
		} else if !p.takeCall(e, data) && !p.takeSurvey(e, data) && !p.takeRequest(e, data) {
			return nil, ErrCorrupt
		}
		log = log[min(len(log), head+(len(data)+7)&^7):]
	}
	return p.Log, nil
}

type parser struct {
	*Log
	now       Time
	survey    Survey
	node      *Node
	completed int // of the requests
}

func (p *parser) takeCall(e Entry, data []byte) bool {
	call := p.Call(e.Detail)
	switch e.Kind {
	case Began:
		call = Call{Began: p.now, Returned: Never}
	case Returned:
		call.Returned, call.Result = p.now, e.Value
	case Shown:
		call.Shown = data
	default:
		return false
	}
	p.Calls[e.Detail] = call
	return true
}

func (p *parser) takeSurvey(e Entry, data []byte) bool {
	switch node := p.node; e.Kind {
	case Surveyed:
		p.survey = Survey{}
		p.Surveys[e.Detail] = p.survey
	case Path:
		p.node = &Node{}
		p.survey[string(data)] = p.node
	case Stat:
		node.setStatus(unix.Errno(-e.Value), data)
	case Data:
		if e.Value < 0 || e.Value > node.Size {
			return false
		}
		node.Contents.write(e.Value, data)
	case Names:
		return node.addNames(data)
	case Attribute:
		if node.Attributes == nil {
			node.Attributes = map[string]string{}
		}
		name, value, _ := strings.Cut(string(data), "\x00")
		node.Attributes[name] = value
	case Unread:
		node.Unread = true
	case Unreadable:
		node.Error = cmp.Or(node.Error, unix.Errno(-e.Value))
	default:
		return false
	}
	return true
}

func (n *Node) setStatus(err unix.Errno, stat []byte) {
	switch err {
	case 0:
		*n = *NodeOf(stat)
	case unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.ENAMETOOLONG:
	default:
		n.Error = err
	}
}

// NodeOf returns what a struct stat says of one. A folder's size says nothing of what it holds.
func NodeOf(stat []byte) *Node {
	n := &Node{Status: StatusOf(stat)}
	if n.Type() != unix.S_IFDIR {
		n.Contents.Size = max(0, n.Size)
	}
	return n
}

// StatusOf reads a struct stat of x86-64. It returns the zero value for anything shorter.
func StatusOf(stat []byte) Status {
	var s struct {
		Device, Inode, Links uint64
		Mode, User, Group    uint32
		_                    [12]byte
		Size                 int64
	}
	_, _ = binary.Decode(stat, binary.LittleEndian, &s) // which leaves it as it is if it fails
	return Status{s.Device, s.Inode, s.Links, s.Mode, s.User, s.Group, s.Size}
}

// addNames reads each struct linux_dirent64.
func (n *Node) addNames(entries []byte) bool {
	const lengthAt, nameAt = 16, 19
	for len(entries) > nameAt {
		length := int(binary.LittleEndian.Uint16(entries[lengthAt:]))
		if length <= nameAt || length > len(entries) {
			return false
		}
		name, _, _ := bytes.Cut(entries[nameAt:length], []byte{0})
		n.Names, entries = append(n.Names, string(name)), entries[length:]
	}
	return len(entries) == 0
}

func (p *parser) takeRequest(e Entry, data []byte) bool {
	const sectorSize = 512
	r := Request{Offset: e.Value, Submitted: p.now, Completed: Never}
	switch e.Kind {
	case Written:
		r.Size, r.Data, r.Forced = int64(len(data)), data, e.Detail != 0
	case Discarded:
		r.Size = int64(e.Detail) * sectorSize
	case Flushed:
		r.DiskSize = int64(e.Detail) * sectorSize
	case Completed:
		for ; p.completed < len(p.Requests); p.completed++ {
			p.Requests[p.completed].Completed = p.now
		}
		return true
	default:
		return false
	}
	p.Requests = append(p.Requests, r)
	return r.Offset >= 0
}
