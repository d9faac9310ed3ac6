package lockset_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestWhichLocksKeepTwoAccessesApart(t *testing.T) {
	for transcript, want := range map[string]bool{
		"a lock m; a write x; a unlock m; b lock m; b read x":                  true,
		"a lock m; a write x; b lock n; b read x":                              false,
		"a lock m shared; a write x; b lock m shared; b read x":                false,
		"a lock m; a write x; a unlock m; b lock m shared; b read x":           true,
		"a lock m; a downgrade m; a write x; b lock m shared; b read x":        false,
		"a lock m; a lock n; a unlock m; a write x; b lock m; b read x":        false,
		"a lock m; a lock n; a unlock m; a write x; b lock n; b read x":        true,
		"a lock m bit0; a write x; b lock m bit1; b read x":                    false,
		"a lock m bit0; a write x; a unlock m bit0; b lock m bit0; b read x":   true,
		"a lock m bit0; io unlock m bit0; a write x; b lock m bit0; b read x":  false,
		"a lock s seqcount; a write x; b seq_begin s; b read x; b seq_check s": true,
		"a lock s seqcount; a write x; b seq_begin s; b seq_check s; b read x": false,
		"a lock s seqcount; a write x; b seq_begin s; b read x":                false,
	} {
		run := fixture.Transcribe(t, strings.Split(transcript, "; ")...)
		tracker := lockset.NewTracker(run)
		var held []*lockset.Set
		for seq := range run {
			tracker.Add(seq, &run[seq])
			if run[seq].Kind == trace.Access {
				held = append(held, tracker.Sets().At(seq))
			}
		}
		if held[0].Excludes(held[1]) != want || held[1].Excludes(held[0]) != want {
			t.Errorf("%s: want %v", transcript, want)
		}
	}
}
