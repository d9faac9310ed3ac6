package spec_test

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// A misspelt label would quietly stand for step 0.
func TestCallsAreWellFormed(t *testing.T) {
	for _, s := range spec.Syscalls {
		if spec.Find(s.Name) != s || s.Weight < 1 || s.Follows != "" && spec.Find(s.Follows) == nil {
			t.Errorf("%s has a namesake, has no weight, or follows nothing", s.Name)
		}
		w := walk{T: t, call: s.Name, labels: map[spec.Kind][]string{}}
		for _, param := range s.Arguments {
			w.labels[spec.Again] = append(w.labels[spec.Again], param.Name)
		}
		for _, step := range s.Steps {
			for _, param := range step.Params {
				w.check(param)
			}
			w.labels[spec.Earlier] = append(w.labels[spec.Earlier], step.Label)
		}
		if w.frame > 16<<10 {
			t.Errorf("the structs of %s outgrow the executor's frame", s.Name)
		}
	}
}

type walk struct {
	*testing.T
	call   string
	labels map[spec.Kind][]string // by the kind of parameter that refers to them
	frame  int64
}

func (w *walk) check(p spec.Param) {
	switch p.Kind {
	case spec.Again, spec.Earlier, spec.Within:
		if !slices.Contains(w.labels[p.Kind], p.Name) {
			w.Errorf("%s refers to %q, which it lacks", w.call, p.Name)
		}
	case spec.Record:
		w.labels[spec.Within] = append(w.labels[spec.Within], p.Name)
		w.frame += p.Max + 7
	case spec.Number:
		if len(p.Likely) == 0 || slices.Min(p.Likely) < p.Min || slices.Max(p.Likely) > p.Max {
			w.Errorf("the %s of %s has no likely values, or ones that it does not take", p.Name, w.call)
		}
	default:
	}
	for _, field := range p.Fields {
		w.check(field.Param)
		if int64(field.Offset+field.Size) > p.Max {
			w.Errorf("%s has a field at %d, past its struct", w.call, field.Offset)
		}
	}
}

func TestThereAreAHundredSystemCallsAndIoctls(t *testing.T) {
	syscalls := map[uint32]bool{}
	ioctls := map[string]bool{}
	for _, s := range spec.Syscalls {
		for _, step := range s.Steps {
			if step.Op == messages.Op_OP_SYSCALL && step.Number == unix.SYS_IOCTL {
				ioctls[fmt.Sprint(step.Params[1].Min)] = true
			} else if step.Op == messages.Op_OP_SYSCALL {
				syscalls[step.Number] = true
			}
		}
	}
	t.Logf("%d calls, of %d system calls and %d ioctls", len(spec.Syscalls), len(syscalls), len(ioctls))
	if len(syscalls)+len(ioctls) < 100 {
		t.Error("too few")
	}
}

func TestTheKernelsNamesLeadToCalls(t *testing.T) {
	for name, call := range map[string]string{
		"newfstatat": "stat", "pwrite64": "write", "renameat2": "rename", "openat": "open", "getdents64": "getdents",
		"sendfile64": "sendfile",
		"mount":      "remount", "ioctl": "chattr", "io_uring_enter": "uring_fsync",
		"sync_file_range": "sync_file_range", "lsetxattr": "setxattr",
	} {
		if !spec.Find(call).Makes(name) || spec.Find("fallocate").Makes(name) {
			t.Errorf("%s does not lead to %s, or leads to fallocate", name, call)
		}
	}
}
