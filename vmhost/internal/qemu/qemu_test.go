package qemu

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

// savedState has a section for each processor, between two others.
func savedState(halted ...uint32) State {
	state := []byte("QEVM first")
	for _, h := range halted {
		state = append(state, "\x04\x00\x00\x00\x01\x0acpu_common"...)
		for _, word := range []uint32{0, 1, h, 0} {
			state = binary.BigEndian.AppendUint32(state, word)
		}
		state = append(state, "\x7e\x00\x00\x00\x01"...)
	}
	return append(state, " last"...)
}

func TestKeepingTranslationsCutsOutTheProcessors(t *testing.T) {
	state := savedState(0, 1, 1)
	got, err := state.KeepingTranslations()
	if err != nil || string(got) != "QEVM first last" {
		t.Errorf("got %q, %v", got, err)
	}
	if !bytes.Equal(state, savedState(0, 1, 1)) {
		t.Error("the plain state was changed")
	}
}

func TestKeepingTranslationsRefusesOtherStates(t *testing.T) {
	for name, c := range map[string]struct {
		state    State
		notQuiet bool
	}{
		"the first is halted": {savedState(1, 1), true},
		"the second runs":     {savedState(0, 0), true},
		"no processor":        {savedState(), false},
		"cut short":           {savedState(0)[:30], false},
		"no state":            {nil, false},
	} {
		if _, err := c.state.KeepingTranslations(); err == nil || errors.Is(err, ErrNotQuiet) != c.notQuiet {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnEmptyStateEndsBeforeItsFirstSection(t *testing.T) {
	if got := State("QEVM head\x04\x00\x00\x00\x00\x05timer rest").Empty(); string(got) != "QEVM head\x00" {
		t.Errorf("got %q", got)
	}
}

func TestTheRecipeHasAllThatAStateDependsOn(t *testing.T) {
	plain := Config{}.Recipe()
	for _, c := range []Config{{Large: true}, {Parallel: true}, {Parameters: "quiet"}} {
		if slices.Equal(c.Recipe(), plain) {
			t.Errorf("%+v has the plain recipe", c)
		}
	}
	if !slices.Equal(Config{Kernel: "k", Initrd: "i"}.Recipe(), plain) {
		t.Error("the names of files are in the recipe")
	}
}

// answering returns a Process with no QEMU, whose commands get some answers in turn.
func answering(t *testing.T, answers ...string) *Process {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { ours.Close() })
	p := &Process{qmp: ours, replies: make(chan reply, 1), stopped: make(chan struct{}, 1)}
	go p.listen(ours)
	go func() {
		commands := json.NewDecoder(theirs)
		var command json.RawMessage
		for _, answer := range answers {
			if commands.Decode(&command) != nil {
				return
			}
			fmt.Fprintln(theirs, answer)
		}
	}()
	return p
}

func TestAStopCountsOnlySinceTheLastContinue(t *testing.T) {
	const stop, done = `{"event":"STOP"}`, `{"return":{}}`
	p := answering(t, stop+done, done, done+stop)
	if err := errors.Join(p.Stop(), p.Continue()); err != nil {
		t.Fatal(err)
	}
	if stopped, err := p.AwaitStop(t.Context(), time.Millisecond); stopped || err != nil {
		t.Errorf("an earlier stop counts: %v", err)
	}
	if err := p.Continue(); err != nil {
		t.Fatal(err)
	}
	if stopped, err := p.AwaitStop(t.Context(), time.Minute); !stopped || err != nil {
		t.Errorf("a new stop does not count: %v", err)
	}
}

func TestRefusalsKeepQEMUsWords(t *testing.T) {
	p := answering(t, `{"error":{"desc":"no reason"}}`, `{"return":"Error: no reason\r\n"}`)
	for _, err := range []error{p.Stop(), p.Load()} {
		if err == nil || !strings.HasSuffix(err.Error(), "no reason") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheConsoleIsPlainText(t *testing.T) {
	encoded, _ := json.Marshal([]byte("a\r\n\xffb"))
	if got, err := answering(t, `{"return":`+string(encoded)+"}").Console(); got != "a\n?b" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
