package analysis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A transcript has a record a line: CONTEXT VERB [FAMILY] [NAME] [WORDS...]. Each
// line is a site of its own, and the answer names races by their two lines.
// `go test ./analysis -rewrite` writes the answers anew.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata/transcripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			lines := strings.Split(d.Input, "\n")
			run := transcribe(t, lines)
			if err := run.Validate(); err != nil {
				t.Fatal(err)
			}
			var answers []string
			for _, race := range analysis.NewChecker("test", sitesFor(len(lines))).Check(run, all) {
				answers = append(answers, answer(race))
			}
			if len(answers) == 0 {
				return "no race"
			}
			return strings.Join(slices.Sorted(slices.Values(answers)), "\n")
		})
	})
}

func all(*messages.Race) bool { return true }

func answer(race *messages.Race) string {
	text := fmt.Sprintf("%s: %s / %s", race.Status(), race.Functions[0], race.Functions[1])
	if race.HiddenBy != "" {
		text += ", hidden by " + race.HiddenBy
	}
	if race.Blocked {
		text += ", blocked"
	}
	for _, gate := range race.Gates {
		text += fmt.Sprint(", gate at line ", gate.Pc)
	}
	for _, evidence := range race.Evidence {
		text += ", " + evidence.Kind
	}
	return text
}

// sitesFor makes each pc from 1 a function of its own.
func sitesFor(lines int) *messages.SiteTable {
	s := &messages.SiteTable{}
	for i := range uint32(lines + 1) {
		s.Names = append(s.Names, fmt.Sprint("line ", i))
		s.LineFile, s.LineNumber, s.LineText = append(s.LineFile, 0), append(s.LineNumber, i), append(s.LineText, "")
		s.FrameFunction, s.FrameLine, s.FrameCaller = append(s.FrameFunction, i), append(s.FrameLine, i), append(s.FrameCaller, 0)
		if i > 0 {
			s.RangeStart, s.RangeFrame = append(s.RangeStart, i-1), append(s.RangeFrame, i)
		}
	}
	return s
}

var verbs = map[string]trace.Record{
	"read": {Kind: trace.Access, Flags: trace.Read, Size: 4}, "write": {Kind: trace.Access, Flags: trace.Write, Size: 4},
	"lock": {Kind: trace.Lock}, "unlock": {Kind: trace.Unlock}, "downgrade": {Kind: trace.Downgrade},
	"seq_begin": {Kind: trace.SeqBegin}, "seq_check": {Kind: trace.SeqCheck},
	"release": {Kind: trace.Release}, "acquire": {Kind: trace.Acquire}, "begin": {Kind: trace.Begin}, "end": {Kind: trace.End},
	"alloc": {Kind: trace.Alloc, Size: 64}, "free": {Kind: trace.Free, Size: 64}, "call": {Kind: trace.Call},
	"syscall": {Kind: trace.Syscall}, "return": {Kind: trace.Return},
}

var words = map[string]func(*trace.Record){
	"marked": flag(trace.Marked), "data_race": flag(trace.InDataRace), "in_sequence": flag(trace.InSequence),
	"unchanged": flag(trace.Unchanged), "pointer": flag(trace.Pointer),
	"shared": flag(trace.Shared), "seqcount": flag(trace.SeqLock), "reader": flag(trace.RCULock | trace.Shared),
	"bit0":        flag(trace.BitLock),
	"bit1":        func(r *trace.Record) { r.Flags, r.Size = trace.BitLock, 1 },
	"held":        func(r *trace.Record) { r.Kind = trace.Hold },
	"+4":          func(r *trace.Record) { r.Addr += 4 },
	"+8":          func(r *trace.Record) { r.Addr += 8 },
	"unmount":     func(r *trace.Record) { r.Size = trace.Unmount },
	"wide":        func(r *trace.Record) { r.Size = 32 },
	"cpu1":        func(r *trace.Record) { r.CPU |= 1 },
	"preempt_off": func(r *trace.Record) { r.CPU |= 1 << 6 },
	"irqs_off":    func(r *trace.Record) { r.CPU |= 3 << 6 },
	"in_irq":      func(r *trace.Record) { r.CPU |= 3<<6 | 2<<4 },
}

func flag(f trace.Flags) func(*trace.Record) { return func(r *trace.Record) { r.Flags |= f } }

func init() {
	for family := trace.Task; family <= trace.Program; family++ {
		words[family.String()] = flag(trace.Flags(family))
	}
}

func transcribe(t testing.TB, lines []string) (run trace.Trace) {
	contexts, addresses := map[string]trace.ContextID{}, map[string]trace.Addr{}
	for i, line := range lines {
		fields := strings.Fields(line)
		r, known := verbs[fields[1]]
		if !known {
			t.Fatalf("unknown verb in %q", line)
		}
		if contexts[fields[0]] == 0 {
			contexts[fields[0]] = trace.ContextID(len(contexts) + 1)
			if r.Kind != trace.Begin {
				run = append(run, trace.Record{Kind: trace.Begin, Flags: trace.Flags(trace.Task), Context: contexts[fields[0]]})
			}
		}
		r.Context, r.PC = contexts[fields[0]], trace.PC(i+1)
		for _, word := range fields[2:] {
			if apply := words[word]; apply != nil {
				apply(&r)
				continue
			}
			if addresses[word] == 0 {
				addresses[word] = trace.Addr(len(addresses)+1) << 8
			}
			r.Addr += addresses[word]
		}
		run = append(run, r)
	}
	return run
}
