// Package inspect judges what a run's calls returned, and what its files held afterwards. It has no model of a
// file system: the kernel is its own, as it makes the same calls one after the other. docs/design/results.md
// lists what is promised, and the exceptions.
package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Machine makes the further runs that an inspection needs. Each method returns nil if it could not.
type Machine interface {
	// Rerun starts from a fresh image.
	Rerun(program []*messages.Instruction) *observed.Log
	// Recover starts from that image as some requests leave it.
	Recover(kept []observed.Request, program []*messages.Instruction) *Recovery
	// Check runs fsck on the image that the inspected run left.
	Check() *messages.Fsck
	// Console returns what the kernel printed in that run.
	Console() string
}

// A Recovery is a mount after a power cut, a survey, an unmount and a fsck.
type Recovery struct {
	Log     *observed.Log // nil if the kernel failed
	Console string
	Fsck    *messages.Fsck
}

// A Target is the file system that a run was made on.
type Target struct {
	Name, MountOptions string
	Mkfs, Fsck, Extras []string
	OwnImage           bool // it is the user's, and may hold anything
	Volatile           bool // its files end with its mount
}

// Ending returns how a program has to end for an inspection.
func (t Target) Ending(wanted *messages.Inspection) observed.Ending {
	switch {
	case !wanted.GetThorough():
		return observed.NoSurvey
	case t.hasDisk():
		return observed.ThenRemount
	default:
		return observed.ThenUnmount
	}
}

func (t Target) hasDisk() bool { return (len(t.Mkfs) > 0 || t.OwnImage) && !t.Volatile }

type inspection struct {
	Target
	machine Machine
	wanted  *messages.Inspection
	program *effect.Program
	log     *observed.Log
	calls   []call // of the program

	references []*reference
	result     *messages.Inspected
}

// A call is one of the program, as the inspected run made it.
type call struct {
	effect.Call
	Observed observed.Call
	index    int
}

func (c call) changes() bool { return !c.Has(effect.Idle | effect.Looks) }

// Run judges a run in which the kernel did not fail. Its log is nil if that was lost.
func Run(
	m Machine, target Target, program *effect.Program, wanted *messages.Inspection, log *observed.Log,
) *messages.Inspected {
	in := &inspection{
		Target: target, machine: m, wanted: wanted, program: program, log: log, result: &messages.Inspected{},
	}
	if log == nil {
		in.pass(messages.ByProvenance, tooLarge)
		return in.result
	}
	if program.Any(effect.Fails) {
		in.pass(messages.ByProvenance, injected)
		return in.result
	}
	for i, c := range program.Calls {
		in.calls = append(in.calls, call{c, log.Call(uint32(i)), i})
	}
	in.judge(messages.ByErrors, in.errors)
	in.judge(messages.ByProvenance, in.provenance)
	if wanted.Thorough {
		in.thoroughly()
	}
	return in.result
}

// thoroughly stops at the first breach of contents, which the later witnesses would only repeat.
func (in *inspection) thoroughly() {
	if in.final() == nil {
		in.pass(messages.BySerialOrders, unfinished)
		return
	}
	// The other two need the serial orders as well.
	if len(in.result.Breaches) == 0 && in.wanted.Only != messages.ByFsck {
		in.judge(messages.BySerialOrders, in.serialOrders)
	}
	if len(in.result.Breaches) == 0 && in.wants(messages.ByRemount) {
		in.judge(messages.ByRemount, in.remount)
	}
	if in.wants(messages.ByFsck) {
		in.judge(messages.ByFsck, in.fsck)
	}
	if len(in.result.Breaches) == 0 && in.wants(messages.ByPowerCut) && in.wanted.Cuts > 0 {
		in.judge(messages.ByPowerCut, in.powerCuts)
	}
}

// wants is for the witnesses that need a disk.
func (in *inspection) wants(witness string) bool {
	return in.hasDisk() && cmp.Or(in.wanted.Only, witness) == witness
}

// final is what the files held once all calls had returned.
func (in *inspection) final() observed.Survey { return in.log.Surveys[trace.Unmount] }

// A verdict is a breach, or the exception for which a witness says nothing, or neither.
type verdict struct {
	breach *messages.Breach
	exception
}

func (in *inspection) judge(witness string, ask func() verdict) {
	v := ask()
	if v.exception != "" {
		in.pass(witness, v.exception)
		return
	}
	in.result.Judged = append(in.result.Judged, witness)
	if v.breach != nil {
		v.breach.Witness = witness
		v.breach.Path, v.breach.Name = strings.ToValidUTF8(v.breach.Path, "?"), strings.ToValidUTF8(v.breach.Name, "?")
		in.result.Breaches = append(in.result.Breaches, v.breach)
	}
}

// pass counts something that a witness could not judge.
func (in *inspection) pass(witness string, e exception) {
	if text := witness + ": " + string(e); !slices.Contains(in.result.Unjudged, text) {
		in.result.Unjudged = append(in.result.Unjudged, text)
	}
}
