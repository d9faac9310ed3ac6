package image

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// format runs mkfs. That of ext4 takes only a block device for an external journal, so it needs help with a file.
func (f files) format(ctx context.Context, mkfs []string) ([]byte, error) {
	for i, journal := range f[1:] {
		if at := slices.Index(mkfs, "device="+messages.MoreDisk(i)); at > 0 && mkfs[at-1] == "-J" {
			out, err := f.run(ctx, slices.Concat(mkfs[:at-1], mkfs[at+1:], []string{"-O", "^has_journal"})...)
			if err != nil {
				return out, err
			}
			return f.attachJournal(ctx, mkfs[0], files{journal})
		}
	}
	return f.run(ctx, mkfs...)
}

// attachJournal does what ext2fs_add_journal_device would. The mount option journal_path says where the journal is.
func (f files) attachJournal(ctx context.Context, mkfs string, journal files) ([]byte, error) {
	const (
		journalUUID = "6a6f7572-6e61-4c00-8000-000000000001"
		// In struct ext4_super_block, which is at byte 1024, and in journal_superblock_t.
		logBlockSizeAt, uuidAt = 0x18, 0x68
		nrUsersAt, usersAt     = 0x40, 0x100
	)
	super := make([]byte, 1024)
	if _, err := f[0].ReadAt(super, 1024); err != nil {
		return nil, err
	}
	blockSize := int64(1024) << binary.LittleEndian.Uint32(super[logBlockSizeAt:])
	out, err := journal.run(ctx, mkfs, "-q", "-F", "-O", "journal_dev", "-b", fmt.Sprint(blockSize), "-U", journalUUID)
	for _, request := range []string{"feature has_journal", "set_super_value journal_uuid " + journalUUID} {
		if err == nil {
			out, err = f.run(ctx, "debugfs", "-w", "-R", request)
		}
	}
	// The journal's own superblock is in the block after the one that says what the disk is.
	for at, field := range map[int64][]byte{nrUsersAt: {0, 0, 0, 1}, usersAt: super[uuidAt:][:16]} {
		if err == nil {
			_, err = journal[0].WriteAt(field, max(blockSize, 2048)+at)
		}
	}
	return out, err
}
