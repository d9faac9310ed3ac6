package syz

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
)

// Imported is what could be had of one program.
type Imported struct {
	prog.Prog
	Schedule *messages.Schedule // if Export wrote one
	Losses   []Loss
}

// A Loss is a call that was dropped, or that had to be changed.
type Loss struct {
	Line   int
	Call   string
	Reason string
	Kept   bool
}

// ourComment gives the thread of the next call, or a whole call that syzkaller has no form for.
var ourComment = regexp.MustCompile(`^#\s*fsrace\s+(\d+\s*:(.*))$`)

// ourStep ends a line that belongs to the call in the comment before it.
var ourStep = regexp.MustCompile(`#\s*fsrace\s+step$`)

type importer struct {
	Imported
	reader text.Reader
	thread int // of the next call, from 1, if a comment has given one
	async  int
	root   string          // where an image was mounted
	dirs   map[string]bool // that the program made
	notes  []string        // on the call at hand
}

// Import reads one program. An error starts with the file's name and the line.
func Import(name string, lines []string) (Imported, error) {
	im := importer{root: ".", dirs: map[string]bool{".": true}}
	for i, content := range lines {
		if err := im.read(i+1, strings.TrimSpace(content)); err != nil {
			return Imported{}, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	im.Prog = im.reader.Prog
	return im.Imported, nil
}

func (im *importer) read(number int, content string) (err error) {
	comment := ourComment.FindStringSubmatch(content)
	words := strings.Fields(content[:min(len(content), 4096)])
	schedule, isSchedule := strings.CutPrefix(strings.Join(words, " "), scheduleComment)
	switch {
	case isSchedule:
		im.Schedule, err = parseSchedule(schedule)
	case comment != nil && strings.TrimSpace(strings.Split(comment[2], "#")[0]) != "":
		_, err = im.reader.Read(comment[1])
	case comment != nil:
		im.thread, _ = strconv.Atoi(strings.TrimSpace(strings.Split(comment[1], ":")[0]))
	case content != "" && content[0] != '#' && !ourStep.MatchString(content):
		l, err := parseLine(content)
		if err != nil {
			return err
		}
		im.notes = nil
		if err := im.call(l); err != nil {
			im.Losses = append(im.Losses, Loss{number, l.name, err.Error(), false})
		} else if len(im.notes) > 0 {
			im.Losses = append(im.Losses, Loss{number, l.name, strings.Join(im.notes, "; "), true})
		}
		im.thread = 0
	}
	return err
}

const lostDescriptor = "its descriptor is not from a call that was kept"

var errUnknown = errors.New("fsrace has no such call")

func (im *importer) call(l line) error {
	if l.name == "syz_mount_image" {
		return im.mount(l)
	}
	if slices.Contains(absorbed, l.name) {
		return nil
	}
	l = im.normal(l)
	err := errUnknown
	for _, t := range imported {
		call := &prog.Call{Syscall: t.syscall}
		for _, param := range t.syscall.Arguments {
			call.Args = append(call.Args, prog.Arg{Param: param}) // a template may leave flags out
		}
		m := match{importer: im, call: call, folder: "."}
		if t.name != l.name || !m.all(t.args, l.args) {
			continue
		}
		if m.err != nil {
			err = m.err
			im.notes = nil
			continue
		}
		m.call.Thread = im.threadOf(l)
		if t.syscall.Name == "mkdir" {
			im.dirs[m.call.Path()] = true
		}
		return im.add(m.call, l)
	}
	if l.name == "ioctl" {
		return im.ioctl(l)
	}
	return err
}

// add puts a call after the fault that its line asks for. An export of ours has that as a comment too.
func (im *importer) add(call *prog.Call, l line) error {
	if l.failNth != "" && im.thread == 0 {
		nth := prog.Arg{Param: spec.FailAlloc.Arguments[0], Text: l.failNth}
		fail := &prog.Call{Thread: call.Thread, Syscall: spec.FailAlloc, Args: []prog.Arg{nth}}
		if err := im.reader.Add(fail, ""); err != nil {
			return err
		}
	}
	return im.reader.Add(call, l.result)
}

// threadOf gives the calls that syzkaller does not wait for to two more threads, in turn.
func (im *importer) threadOf(l line) int {
	if im.thread > 0 || !l.async {
		return max(0, im.thread-1)
	}
	im.async++
	return 2 - im.async%2
}

// normal brings all opens to one form, in which the flags tell a folder or a temporary
// file as the templates do. It also clears the flags that our calls decide for themselves.
func (im *importer) normal(l line) line {
	args := padded(l.args, 4)
	cwd := numeric(atCWD)
	switch l.name {
	case "creat":
		args = []value{cwd, args[0], numeric(unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC), args[1]}
	case "open":
		args = slices.Insert(args, 0, cwd)
	case "openat":
	case "mknod", "mknodat":
		return im.normalNode(l)
	case "syz_io_uring_submit": // how many rings come first depends on the version
		l.args = l.args[max(0, len(l.args)-1):]
		return l
	case "quotactl_fd": // its command has the type in its lowest byte
		command := args[1].number
		l.args = slices.Replace(args, 1, 2, numeric(command&^0xff), numeric(command&0xff))
		return l
	case "mmap":
		args[3].number &^= unix.MAP_FIXED | unix.MAP_FIXED_NOREPLACE
		l.args = args
		return l
	case "flock":
		args[1].number &^= unix.LOCK_NB
		l.args = args
		return l
	default:
		return l
	}
	switch flags := &args[2].number; {
	case *flags&unix.O_TMPFILE == unix.O_TMPFILE:
		*flags = unix.O_TMPFILE | unix.O_RDWR
	case *flags&unix.O_DIRECTORY != 0, im.thread == 0 && args[0].kind != resource && im.dirs[im.local(args[1].text())]:
		args[2] = numeric(unix.O_DIRECTORY)
	}
	l.name = "openat"
	l.args = args
	return l
}

// normalNode makes an open of the mknod of a plain file, and leaves the others only their type.
func (im *importer) normalNode(l line) line {
	if l.name == "mknod" {
		l.args = slices.Insert(l.args, 0, numeric(atCWD))
	}
	args := padded(l.args, 4)
	mode := args[2].number
	if format := mode & unix.S_IFMT; format != 0 && format != unix.S_IFREG {
		args[2].number = format
		l.name, l.args = "mknodat", args
		return l
	}
	l.name = "openat"
	l.args = []value{args[0], args[1], numeric(unix.O_CREAT | unix.O_EXCL), numeric(mode &^ unix.S_IFMT)}
	return l
}

// local makes a path relative to the mounted image.
func (im *importer) local(name string) string {
	if name == "" {
		return name
	}
	if rest, within := strings.CutPrefix(path.Clean(name)+"/", im.root+"/"); within {
		return path.Clean(rest)
	}
	return path.Clean(name)
}

// mount takes syz_mount_image(type, folder, flags, options, chdir, size, image).
func (im *importer) mount(l line) error {
	args := padded(l.args, 5)
	if args[4].number == 0 && args[1].text() != "" {
		im.root = path.Clean(args[1].text())
	}
	advice := "--fs " + l.variant
	if options := mountOptions(args[3]); len(options) > 0 {
		advice += fmt.Sprintf(" --mount-options %.300q", strings.Join(options, ","))
	}
	return fmt.Errorf("its image is not kept; the nearest is %s", advice)
}

var valuedOption = regexp.MustCompile(`^(data_err|data|errors|jqfmt|discard|mode)_`)

// mountOptions goes by the names of unions, which are mostly those of the options.
func mountOptions(v value) (options []string) {
	leaves := v.leaves()
	switch {
	case v.kind == blob && v.text() != "":
		return []string{v.text()}
	case v.name != "" && len(leaves) == 3 && leaves[1].number == '=' && leaves[2].kind == number:
		return []string{fmt.Sprint(leaves[0].text(), "=", leaves[2].number)}
	case v.name != "" && len(leaves) == 0:
		return []string{valuedOption.ReplaceAllString(v.name, "$1=")}
	}
	for _, part := range v.parts {
		options = append(options, mountOptions(part)...)
	}
	return options
}

const atCWD = 1<<64 + unix.AT_FDCWD

// A match binds a call's values to a template's placeholders. It may fit and still have an error.
type match struct {
	*importer
	call   *prog.Call
	folder string
	err    error
}

func (m *match) all(patterns, values []value) bool {
	values = padded(values, len(patterns))
	for i, pattern := range patterns {
		if !m.one(pattern, values[i]) {
			return false
		}
	}
	return true
}

func (m *match) one(pattern, v value) bool {
	switch {
	case pattern.kind == number:
		return uint32(v.number) == uint32(pattern.number)
	case pattern.kind == group && slices.ContainsFunc(v.parts, value.isRaw):
		m.err = errors.New("its struct is written as raw bytes")
	case pattern.kind == group:
		return m.all(pattern.leaves(), v.leaves())
	case pattern.name == "pipe":
		return m.reader.Named(v.name) == nil
	case pattern.name == "at" && v.kind == resource:
		m.folder = m.descriptor(v).Path()
		if m.folder == "" {
			m.folder = "."
		}
	default:
		role := strings.TrimRight(pattern.name, "0123456789")
		i, err := strconv.Atoi(pattern.name[len(role):])
		if err == nil && role != "in" && role != "out" {
			m.bind(i, role, v)
		}
		isGiven := func(c spec.Constant) bool { return c.Value == int64(v.number) }
		return role != "known" || slices.ContainsFunc(m.call.Args[i].OneOf, isGiven)
	}
	return true
}

func (m *match) descriptor(v value) *prog.Call {
	from := m.reader.Named(v.name)
	if from == nil {
		m.err = errors.New(lostDescriptor)
		return &prog.Call{}
	}
	return from
}

func (m *match) bind(i int, role string, v value) {
	arg := prog.Arg{Param: m.call.Syscall.Arguments[i]}
	if role == "sum" {
		for _, iovec := range v.parts {
			v.number += min(padded(iovec.parts, 2)[1].number, spec.BufferSize)
		}
	}
	switch {
	case arg.Kind == spec.Descriptor:
		arg.From = m.descriptor(v)
	case arg.IsPath():
		arg.Text = m.local(v.text())
		if m.folder != "." && !path.IsAbs(arg.Text) {
			arg.Text = path.Join(m.folder, v.text())
		}
		m.folder = "."
	case arg.IsText():
		arg.Text = v.text()
	case arg.Kind == spec.Number && (int64(v.number) < arg.Min || int64(v.number) > arg.Max):
		arg.Number = max(arg.Min, int64(min(v.number, uint64(arg.Max))))
		if arg.Octal {
			arg.Number = int64(v.number) & arg.Max
		}
		m.notes = append(m.notes, fmt.Sprintf("its %s of %#x is now %#x", arg.Name, v.number, arg.Number))
	default:
		arg.Number = int64(v.number)
	}
	m.call.Args[i] = arg
}
