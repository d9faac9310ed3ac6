package usage_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/usage"
	"github.com/fsrace/fsrace/messages"
)

const start = 0x200

// assemble puts code after a read's hook, behind three functions that it can call.
func assemble(t *testing.T, code string) *messages.SiteTable {
	source := "hook: ret\n.org 0x10\nwrite_hook: ret\n.org 0x20\nother: ret\n" +
		".org 0x1f7\nlea 0x50(%rbx),%rdi\ncall hook\n" + code + "\nxor %eax,%eax\nret\n"
	object := filepath.Join(t.TempDir(), "code")
	as := exec.Command("sh", "-c", `as -o "$0" && objcopy -O binary -j .text "$0"`, object)
	as.Stdin = strings.NewReader(source)
	if out, err := as.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	text, err := os.ReadFile(object)
	if err != nil {
		t.Fatal(err)
	}
	return &messages.SiteTable{
		Code: text, Names: []string{"", "__tsan_read4", "__tsan_write4", "other", "reader"},
		RangeStart: []uint32{0, 0x10, 0x20, 0x30}, RangeFrame: []uint32{1, 2, 3, 4},
		FrameFunction: []uint32{0, 1, 2, 3, 4}, FrameCaller: make([]uint32, 5),
	}
}

func TestUses(t *testing.T) {
	const load, whole = "mov 0x50(%rbx),%eax; ", 0xffffffff
	for name, c := range map[string]struct {
		code string
		want usage.Use
	}{
		"a mask": {
			load + "and $0xf000,%eax; cmp $0x4000,%eax; je 1f; 1:",
			usage.Use{Bits: 0xf000, Branches: true},
		},
		"a narrowed load": {"testb $4,0x51(%rbx); je 1f; 1:", usage.Use{Bits: 0x400, Branches: true}},
		"a dead copy":     {"mov 0x50(%rbx),%r12d; test $2,%r12b; setne %r12b; div %ecx", usage.Use{Bits: 2}},
		"a wide mask": {
			load + "movabs $0x100000004,%rdx; and %rax,%rdx; je 1f; 1:",
			usage.Use{Bits: 4, Branches: true},
		},
		"a high byte": {load + "test $1,%ah; je 1f; 1:", usage.Use{Bits: 0x100, Branches: true}},
		"a shift":     {load + "shr $4,%eax; and $3,%eax; mov %eax,(%r12)", usage.Use{Bits: 0x30, Stored: true}},
		"a second test": {
			load + "mov %eax,%r12d; test $1,%al; je 1f; call hook; test $8,%r12b; 1:",
			usage.Use{Bits: 9, Branches: true},
		},
		"a spill": {
			load + "mov %eax,-8(%rbp); call hook; testb $2,-7(%rbp); je 1f; 1:",
			usage.Use{Bits: 0x200, Branches: true},
		},
		"a comparison":  {"cmpl $7,0x50(%rbx); je 1f; 1:", usage.Use{Bits: whole, Branches: true}},
		"a folded mask": {load + "cmp $1,%eax; ja 1f; nop; 1:", usage.Use{Bits: whole &^ 1, Branches: true}},
		"a bound":       {load + "cmp $8,%eax; jb 1f; nop; 1:", usage.Use{Bits: whole &^ 7, Branches: true}},
		"a switch":      {load + "cmp $1,%eax; ja 1f; je 1f; 1:", usage.Use{Bits: whole, Branches: true}},
		"a copy": {
			"mov 0x50(%rbx),%r12d; call write_hook; add $1,%r12d; mov %r12d,(%r13)",
			usage.Use{Bits: whole, Stored: true},
		},
		"an argument":     {"mov 0x50(%rbx),%edi; call other", usage.Use{Bits: whole, Escapes: true}},
		"a result":        {load + "ret", usage.Use{Bits: whole, Escapes: true}},
		"an index":        {load + "mov (%r12,%rax,8),%rax", usage.Use{Bits: whole, Escapes: true}},
		"an implicit use": {load + "div %ecx; and $1,%eax", usage.Use{Bits: whole, Escapes: true}},
		"a store decided": {
			load + "test %eax,%eax; je 1f; call write_hook; 1:",
			usage.Use{Bits: whole, Branches: true, DecidesStore: true},
		},
		"a store either way": {
			load + "test %eax,%eax; je 1f; call hook; 1: call write_hook",
			usage.Use{Bits: whole, Branches: true},
		},
		"a loop":             {"mov 0x50(%rbx),%r12d; 1: test $2,%r12b; jne 1b", usage.Use{Bits: 2, Branches: true}},
		"no load to be seen": {"call other", usage.Use{Bits: ^uint64(0), Escapes: true}},
	} {
		if got := usage.Of(assemble(t, c.code), start, 4); got != c.want {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}
