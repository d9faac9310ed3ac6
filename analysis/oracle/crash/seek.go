package crash

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
)

// Describe names a crash by its signature, and its place by the functions on its stack.
func (Oracle) Describe(found *messages.Finding, sites *messages.SiteTable) *messages.Quarry {
	if len(found.Backtraces) == 0 {
		found = readAgain(found, sites)
	}
	q := &messages.Quarry{
		Race: found.Id, Kind: found.Kind, Title: found.Title, Signature: string(SignatureOf(found.Title, sites)),
	}
	for _, frame := range fromFault(found) {
		if isOutOfLine(frame) {
			q.Functions = append(q.Functions, frame.Function)
		}
	}
	if len(q.Functions) > 0 {
		q.KnownLines = sites.LinesOf(q.Functions[0])
	}
	return q
}

// readAgain gives a crash of format 1, which has only its console, the title and the stacks that it has today.
func readAgain(found *messages.Finding, sites *messages.SiteTable) *messages.Finding {
	run := &messages.RunFinished{Outcome: messages.Outcome_OUTCOME_CRASHED, Console: found.Console}
	if _, isHang := oops.Waiters(found.Title); isHang {
		run.Outcome = messages.Outcome_OUTCOME_HUNG
	}
	indexed := index.NewKernel(found.Fs, sites).Index(run, nil)
	again := cmp.Or(Of(indexed), hangOf(indexed))
	again.Id = found.Id
	return again
}

// fromFault returns the stack from the first site outwards.
func fromFault(found *messages.Finding) []*messages.Frame {
	if len(found.Sites) == 0 {
		return nil
	}
	isSite := func(frame *messages.Frame) bool { return proto.Equal(frame, found.Sites[0]) }
	for _, backtrace := range found.Backtraces {
		if i := slices.IndexFunc(backtrace.Frames, isSite); i >= 0 {
			return backtrace.Frames[i:]
		}
	}
	return nil
}

// Seek takes a run to have come to the crash's place if it entered the innermost instrumented function of its stack.
func (Oracle) Seek(run *index.Run, quarry *messages.Quarry) *messages.Sighting {
	found := hangsAgain(run, quarry)
	for _, failure := range failuresOf(run) {
		if found == nil && failure != nil && isQuarry(SignatureOf(failure.Title, run.Sites), quarry, run.Sites) {
			found = failure
		}
	}
	if found != nil {
		again := proto.CloneOf(found)
		again.Id, again.Group = quarry.Race, quarry.Race
		return &messages.Sighting{Finding: again, Reached: []bool{true}}
	}
	return &messages.Sighting{Reached: []bool{run.Entered(quarry.Functions)}}
}

// isQuarry lets one assertion stand for another of its function only if an edit has turned the one into the other.
func isQuarry(seen Signature, quarry *messages.Quarry, sites *messages.SiteTable) bool {
	sought := Signature(quarry.Signature)
	if _, isHang := oops.Waiters(string(seen)); isHang && quarry.Signature == oops.HangTitle(nil) {
		return true // that title says nothing of where
	}
	isAnother := sought.hasLine() && seen.isAtOneOf(quarry.KnownLines)
	return seen == sought || sought.Covers(seen, sites) && !isAnother
}
