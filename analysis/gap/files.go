package gap

import (
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages/trace"
)

// inodes are the objects that hold a struct inode, whatever a file system wraps that in. They are known by its i_lock.
var inodes = index.PerRun(func(run *index.Run) map[*fields.Object]bool {
	found, isInodeLock := map[*fields.Object]bool{}, map[uint32]bool{}
	for seq := range run.Trace {
		r := &run.Trace[seq]
		if r.Kind != trace.Lock || r.Flags.Has(trace.BitLock|trace.RCULock|trace.SeqLock) {
			continue
		}
		is, known := isInodeLock[r.Size]
		if !known {
			is = run.Sites.Text(r.Size) == "&sb->s_type->i_lock_key"
			isInodeLock[r.Size] = is
		}
		if is && run.Object(seq).Size > 0 {
			found[run.Object(seq)] = true
		}
	}
	return found
})

// isOfFile reports whether an access or a lock is to the state of one file, and not to what all share, such as a
// journal or an allocator. So it is a folio's lock, or is in an inode that an earlier call could have seen.
func (s *survey) isOfFile(seq int) bool {
	switch r := &s.Trace[seq]; {
	case r.Flags.Has(trace.BitLock) && (r.Kind == trace.Lock || r.Kind == trace.Unlock):
		return index.IsFolioLock(r)
	case r.Kind == trace.Unlock:
		takes := s.taken[lockset.LockOf(r).Key()]
		return len(takes) > 0 && s.isInOlderInode(takes[0].seq, s.Turn(seq))
	default:
		return s.isInOlderInode(seq, s.Turn(seq))
	}
}

func (s *survey) isInOlderInode(seq, turn int) bool {
	return inodes(s.Run)[s.Object(seq)] && s.Turn(s.Object(seq).Alloc) != turn
}

// nestsFileLock reports whether a lock that is being taken, or an outer one, is a file's.
func (s *survey) nestsFileLock(inner int, outer lockset.Held) bool {
	takes := s.taken[outer.Key()]
	return s.isOfFile(inner) || len(takes) > 0 && s.isOfFile(takes[len(takes)-1].seq)
}
