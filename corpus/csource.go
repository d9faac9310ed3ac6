package corpus

import (
	"errors"
	"io"
	"slices"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/corpus/internal/csource"
	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

// WriteC writes a finding's program as a standalone C file, under a comment of some lines. If it names
// something that the ageing program leaves, that one runs before it. That of a breach checks for the breach.
func WriteC(w io.Writer, heading []string, campaign *messages.Campaign, found *messages.Finding) error {
	ageing := campaign.Ageing
	p, err := prog.FromMessage(found.Program)
	effects, _ := effect.Of(found.Program) // which fails only if that has
	setUp, ageingErr := prog.FromMessage(ageing)
	aged, targetErr := Target{Ageing: ageing}.resolve()
	if err := errors.Join(err, ageingErr, targetErr); err != nil {
		return err
	}
	s := csource.Source{Heading: heading, Extras: campaign.Extras, Calls: p, Breach: found.Breach}
	if p.Expects(aged.Image) {
		s.SetUp = setUp
	}
	if found.Breach != nil {
		s.Observed = effects.Observed(observed.NoSurvey)
		keepTurns(s.Observed, found.Schedule)
	}
	return csource.Write(w, s)
}

// keepTurns has each call wait for those that had returned by its turn. Other
// orders than the run's might rightly give what was wrong in that.
func keepTurns(instructions []*messages.Instruction, schedule *messages.Schedule) {
	if !schedule.GetInTurn() {
		return
	}
	for i, in := range instructions {
		for earlier := range uint32(i) {
			isParked := func(park *messages.Hold) bool { return park.Call == earlier && uint32(i) < park.Until }
			if instructions[earlier].Thread != in.Thread && !slices.ContainsFunc(schedule.Parks(), isParked) &&
				!slices.Contains(in.After, earlier) {
				in.After = append(in.After, earlier)
			}
		}
	}
}
