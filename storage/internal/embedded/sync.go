package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fsrace/fsrace/storage/bus"
)

// Where NATS keeps its streams, and the journals' index among them.
const (
	streams      = "nats/jetstream/$G/streams"
	journalIndex = streams + "/FSRACE_JOURNALS/msgs/index.db"
)

// Snapshots and the parts of machines are seldom written, and events rely on them.
var syncedStreams = []string{"FSRACE_JOURNALS", "OBJ_FSRACE_SNAPSHOTS", "OBJ_FSRACE_PARTS"}

// markFile says how far the journals were on the disk. It is written after they are synced, and is not
// synced itself: a power cut can leave it behind them, and never ahead. It has one size, and is written in place.
const markFile, markFormat = "journals.synced", "%20d events\n%20d verdicts\n"

// readMark gives the zero mark if there is none.
func (f folder) readMark() (mark bus.Mark) {
	text, _ := os.ReadFile(f.path(markFile))
	if _, err := fmt.Sscanf(string(text), "%d events\n%d verdicts\n", &mark.Last, &mark.Verdicts); err != nil {
		return bus.Mark{}
	}
	return mark
}

func (f folder) writeMark(mark bus.Mark) error {
	file, err := os.OpenFile(f.path(markFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, markFormat, mark.Last, mark.Verdicts)
	return errors.Join(err, file.Close())
}

// Mark says how far the journals were known to be on the disk.
func (l *Lease) Mark() bus.Mark { return l.folder.readMark() }

// ForgetMark lets the next sync make a new one, which may be lower.
func (l *Lease) ForgetMark() error { return l.folder.writeMark(bus.Mark{}) }

func (f folder) has(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil
}

// dropIndex makes NATS read the journals through as it starts, and check each event. With its index it would
// trust all files but the last, and would count as lost an event that was never synced or acknowledged.
func (f folder) dropIndex() error { return os.RemoveAll(f.path(journalIndex)) }

// dropUnwrittenQueues deletes each queue of which a power cut has left a file empty or as zeros. NATS would not load
// it, and would make it again wrongly or not at all. A new queue starts at its stream's first message.
func (f folder) dropUnwrittenQueues() error {
	queues, _ := fs.Glob(os.DirFS(string(f)), streams+"/*/obs/*")
	for _, queue := range queues {
		firstByte := func(name string) string {
			data, _ := os.ReadFile(f.path(filepath.Join(queue, name)))
			return string(data[:min(len(data), 1)])
		}
		settings, sum, state := firstByte("meta.inf"), firstByte("meta.sum"), firstByte("o.dat")
		if settings == "{" && sum > "\x00" && state != "\x00" { // a queue that has seen nothing has no state
			continue
		}
		if err := os.RemoveAll(f.path(queue)); err != nil {
			return err
		}
	}
	return nil
}

// A syncer puts the journals on the disk when it is asked to.
type syncer struct {
	folder folder
	bus    *bus.Bus
	synced map[string]fs.FileInfo
}

// serveSyncs first makes good what the last server process's end left open.
func (f folder) serveSyncs(ctx context.Context, b *bus.Bus) error {
	if err := b.RewindQueues(ctx); err != nil {
		return err
	}
	s := &syncer{folder: f, bus: b, synced: map[string]fs.FileInfo{}}
	isNew := !f.has(markFile)
	last, err := b.LastSequence(ctx)
	if err != nil {
		return err
	}
	if err := s.sync(ctx, last); err != nil {
		return err
	}
	if isNew {
		if err := s.syncNewFolder(); err != nil {
			return err
		}
	}
	return b.ServeSyncs(func(sequence uint64) error { return s.sync(ctx, sequence) })
}

// syncNewFolder covers the streams' settings, and the way to them from the root.
func (s *syncer) syncNewFolder() error {
	if err := errors.Join(s.syncTree(s.folder.path("nats")), syncFile(s.folder.path(markFile))); err != nil {
		return err
	}
	for dir := string(s.folder); dir != "/"; dir = filepath.Dir(dir) {
		_ = syncFile(dir) // one that we cannot open or sync is not one that we made
	}
	return nil
}

// sync marks no more than its caller saw stored: NATS may also count an event whose write has failed.
func (s *syncer) sync(ctx context.Context, sequence uint64) error {
	mark, err := s.bus.Mark(ctx)
	if err != nil {
		return err
	}
	for _, stream := range syncedStreams {
		if err := s.syncTree(s.folder.path(filepath.Join(streams, stream, "msgs"))); err != nil {
			return err
		}
	}
	earlier := s.folder.readMark()
	return s.folder.writeMark(bus.Mark{
		Last:     max(earlier.Last, min(sequence, mark.Last)),
		Verdicts: max(earlier.Verdicts, mark.Verdicts),
	})
}

// syncTree syncs each file that has changed, and the folder of each that is new.
func (s *syncer) syncTree(root string) error {
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = s.syncIfChanged(name, entry)
		}
		if errors.Is(err, fs.ErrNotExist) { // NATS has deleted it meanwhile
			return nil
		}
		return err
	})
}

func (s *syncer) syncIfChanged(name string, entry fs.DirEntry) error {
	now, err := entry.Info()
	if err != nil {
		return err
	}
	before, known := s.synced[name]
	known = known && os.SameFile(before, now)
	if known && before.Size() == now.Size() {
		return nil
	}
	if err := syncFile(name); err != nil {
		return err
	}
	if !known {
		if err := syncFile(filepath.Dir(name)); err != nil {
			return err
		}
	}
	s.synced[name] = now
	return nil
}

func syncFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
