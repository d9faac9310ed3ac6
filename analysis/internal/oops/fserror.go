package oops

import "regexp"

// An FSError is a way in which a file system says that it is damaged, or that it gives up.
type FSError struct {
	What     string         // begins the title
	Reporter *regexp.Regexp // matches the functions that are called to say so
	message  *regexp.Regexp
}

func fsError(what, message, reporter string) FSError {
	return FSError{what, regexp.MustCompile(`^(?:` + reporter + `)$`), regexp.MustCompile(`(?m)^` + message)}
}

var fsErrors = []FSError{
	fsError("ext4 error", `EXT4-fs error \(device `, `__ext4_(?:error(?:_inode|_file)?|std_error|grp_locked_error)`),
	fsError("jbd2 aborts the journal", `Aborting journal on device `, `jbd2_journal_abort`),
	fsError("btrfs error", `BTRFS: error \(device `, `__btrfs_(?:abort_transaction|handle_fs_error)`),
	fsError("btrfs corruption", `BTRFS critical \(device .*\): corrupt (?:leaf|node)`,
		`(?:generic|file_extent|dir_item|block_group|chunk|dev_item|extent)_err`),
	fsError("XFS internal error", `XFS \(.*\): Internal error `, `xfs_(?:error_report|corruption_error)`),
	fsError("XFS corruption", `XFS \(.*\): Metadata (?:corruption|CRC error) detected`,
		`xfs_(?:buf_corruption|(?:buf_|inode_)?verifier)_error`),
	fsError("XFS shuts down", `XFS \(.*\): (?:.* Shutting down filesystem|Filesystem has been shut down due to log)`,
		`xfs_do_force_shutdown|xlog_force_shutdown`),
	fsError("f2fs corruption", `F2FS-fs \(.*\): .*(?:run fsck|corrupted|[Ii]nconsistent)`, `f2fs_handle_error`),
	fsError("f2fs stops", `F2FS-fs \(.*\): (?:Stopped filesystem due to reason|Remounting filesystem read-only)`,
		`f2fs_stop_checkpoint`),
}

// excuse matches a message after which errors are no news: they were asked for, or space, quota or memory ran out.
// The reasons of f2fs are a shutdown, an injected fault and the lack of a free segment.
var excuse = regexp.MustCompile(`(?m)^(?:EXT4-fs|BTRFS|XFS|F2FS-fs).*(?:Abort forced by user|shut down requested` +
	`|User initiated shutdown|Injecting error|: inject |due to reason: [017]$` +
	`|(?:errno=-|error -?)(?:12|28|122)\b|Out of memory)`)

// FirstFSError returns the first on a console, unless it has an excuse. Later ones are only its consequences.
func FirstFSError(console string) (first FSError, found bool) {
	first, at := findFSError(console)
	excused := excuse.FindStringIndex(console)
	return first, at != nil && (excused == nil || excused[0] > at[0])
}

func findFSError(console string) (first FSError, at []int) {
	for _, e := range fsErrors {
		if match := e.message.FindStringIndex(console); match != nil && (at == nil || match[0] < at[0]) {
			first, at = e, match
		}
	}
	return first, at
}
