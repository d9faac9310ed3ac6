package syz

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// byRequest has the shortest of our calls that makes each ioctl.
var byRequest = func() map[uint32]*spec.Syscall {
	calls := map[uint32]*spec.Syscall{}
	for _, s := range spec.Syscalls {
		for _, step := range s.Steps {
			if step.Number != unix.SYS_IOCTL {
				continue
			}
			request := uint32(step.Params[1].Min)
			if calls[request] == nil || len(s.Steps) < len(calls[request].Steps) {
				calls[request] = s
			}
		}
	}
	return calls
}()

// Our calls make these only on the way to another.
var preparatory = []uint32{unix.FS_IOC_GETFLAGS, 0xc0045878 /* FITHAW */}

// ioctl takes one that fits no template. Only syzkaller's descriptions say where in
// its struct each value lies, so the call keeps just its descriptor and a name.
func (im *importer) ioctl(l line) error {
	args := padded(l.args, 3)
	request := uint32(args[1].number)
	syscall, fd := byRequest[request], im.reader.Named(args[0].name)
	switch {
	case slices.Contains(preparatory, request):
		return nil
	case syscall == nil:
		return errUnknown
	case fd == nil:
		return errors.New(lostDescriptor)
	}
	call := &prog.Call{Thread: im.threadOf(l), Syscall: syscall}
	guessed := false
	for i, param := range syscall.Arguments {
		arg := prog.Arg{Param: param}
		switch {
		case param.Kind == spec.Descriptor:
			arg.From = fd
		case param.IsPath() && param.AtTop:
			arg.Text = path.Base(cmp.Or(args[2].text(), "subvolume"))
		case param.IsPath():
			arg.Text = cmp.Or(fd.Path(), ".")
		case arg.IsText():
			arg.Text = param.Texts[0]
		case len(param.OneOf) > 0:
			arg.Number = param.OneOf[0].Value
		case len(param.Likely) > 0:
			arg.Number = param.Likely[0]
		}
		guessed = guessed || i > 0
		call.Args = append(call.Args, arg)
	}
	if guessed {
		im.notes = append(im.notes, "its struct is not kept, and it has usual values as "+syscall.Name)
	}
	return im.add(call, l)
}
