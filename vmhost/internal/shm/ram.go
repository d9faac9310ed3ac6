package shm

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// Few runs write more than this beside what their snapshot has, and all later resets would compare it too.
const mostSpare = 32 << 20

// RAM is a guest's memory.
type RAM struct {
	*Mapping
	written []int64 // the pages that are in no hole
	blocks  int64   // that the file had when those were listed
}

// A Span is the pages from one number up to another.
type Span struct{ From, To int64 }

func (s Span) has(number int64) bool { return s.From <= number && number < s.To }

// Restore gives it the contents of a snapshot, which it has in one span
// already. A run dirties few pages, so comparing is faster than copying.
func (r *RAM) Restore(pages Pages, unchanged Span) error {
	if err := r.list(); err != nil {
		return err
	}
	// This goes through the memory in its order, which is far quicker than in the map's.
	isSwollen, missing := (len(r.written)-len(pages))*pageSize > mostSpare, len(pages)
	for _, number := range r.written {
		switch original := pages[number]; {
		case original != nil:
			if missing--; !unchanged.has(number) {
				r.restore(number, original)
			}
		case !isSwollen:
			r.restore(number, zeros)
		default:
			if err := unix.Madvise(r.Bytes[number*pageSize:][:pageSize], unix.MADV_REMOVE); err != nil {
				return err
			}
			r.blocks = 0
		}
	}
	if missing > 0 {
		r.Write(pages)
	}
	return nil
}

func (r *RAM) restore(number int64, original []byte) {
	if page := r.Bytes[number*pageSize:][:pageSize]; !bytes.Equal(page, original) {
		copy(page, original)
	}
}

func (r *RAM) list() error {
	var file unix.Stat_t
	if err := unix.Fstat(int(r.File.Fd()), &file); err != nil || file.Blocks == r.blocks {
		return err
	}
	r.written, r.blocks = r.written[:0], file.Blocks
	return eachWritten(r.File, func(number int64) error {
		r.written = append(r.written, number)
		return nil
	})
}
