package debuginfo

import (
	"testing"

	"github.com/fsrace/fsrace/messages"
)

// at adds a frame of a line with some text.
func (b *builder) at(function, file, text string, caller uint32) uint32 {
	b.sources[file] = append(b.sources[file], text)
	return b.frame(function, file, len(b.sources[file]), caller)
}

func TestAStoreWithNoLineGetsThatOfItsAssignment(t *testing.T) {
	const assignment = "es->count = blocks;"
	for given, want := range map[string]string{
		"return es->free;":          assignment,
		"if (wide)":                 assignment,
		"es->free = 0;":             assignment,
		"entry->next = NULL;":       "entry->next = NULL;",
		"set_count(es, blocks);":    "set_count(es, blocks);",
		"if (!add(&es->count, 1));": "if (!add(&es->count, 1));",
	} {
		b := newBuilder("/tree/mirror")
		b.table.Structs = append(b.table.Structs, &messages.Struct{Name: "super", Members: []*messages.Member{
			{Name: "count", Offset: 4, Size: 4}, {Name: "free", Offset: 8, Size: 4},
		}})
		b.table.SymbolName = []string{"__tsan_write4"}
		b.table.SymbolStart = []uint32{0}
		// ret; nop; nop; call 0; mov %ebx,4(%rax); ret
		b.table.Code = []byte{0xc3, 0x90, 0x90, 0xe8, 0xf8, 0xff, 0xff, 0xff, 0x89, 0x58, 0x04, 0xc3}
		b.addRange(1, b.at("resize", "resize.c", assignment, 0))
		b.addRange(2, b.at("resize", "resize.c", given, 0))
		b.addRange(12, 0)
		table := b.finish()
		if got := table.Frames(8)[0].Text; got != want {
			t.Errorf("a store filed under %q is shown at %q, want %q", given, got, want)
		}
		before := table.Frames(3)[0].Text
		after := table.Frames(11)[0].Text
		if before != given || after != given {
			t.Errorf("the code around a store under %q has moved to %q and %q", given, before, after)
		}
	}
}

func TestTheLineShownIsTheUserOfAnAccessor(t *testing.T) {
	b := newBuilder("/tree/mirror")
	b.table.Structs = append(b.table.Structs,
		&messages.Struct{Name: "state_flags", Members: []*messages.Member{{Name: "__state"}}},
		&messages.Struct{Name: "inode", Members: []*messages.Member{{Name: "i_state", Type: 1}}})
	user := b.at("evict", "inode.c", "inode_state_set(inode, I_FREEING);", 0)
	outer := b.at("inode_state_set", "fs.h", "inode_state_set_raw(inode, flags);", user)
	b.addRange(0, b.at("inode_state_set_raw", "fs.h", "WRITE_ONCE(inode->i_state.__state, flags);", outer))
	b.addRange(1, b.at("inode_is_new", "fs.h", "return inode->i_state.__state & I_NEW;", user))
	table := b.finish()
	for pc, want := range map[uint32]string{1: "evict", 2: "inode_is_new"} {
		if got := messages.SourceFrame(table.Frames(pc)).Function; got != want {
			t.Errorf("the access is shown in %s, want %s", got, want)
		}
	}
}
