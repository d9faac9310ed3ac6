package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// plainInterval keeps a log of a long step readable.
const plainInterval = 10 * time.Second

// progress shows one line that keeps changing on a terminal, and a line now and
// then anywhere else. It is safe for concurrent use.
type progress struct {
	mutex    sync.Mutex
	out      *os.File
	terminal bool
	showing  bool
	step     string
	printed  time.Time
}

func newProgress(out *os.File) *progress {
	return &progress{out: out, terminal: isTerminal(out) && os.Getenv("TERM") != "dumb"}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Update says how a step stands. What comes before a colon names the step.
func (p *progress) Update(line string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.terminal {
		// A line that wraps cannot be erased.
		if width, _, err := term.GetSize(int(p.out.Fd())); err == nil && width > 1 {
			line = fmt.Sprintf("%.*s", width-1, line)
		}
		p.erase()
		fmt.Fprint(p.out, line)
		p.showing = true
	} else if step, _, _ := strings.Cut(line, ":"); step != p.step || time.Since(p.printed) >= plainInterval {
		fmt.Fprintln(p.out, line)
		p.step, p.printed = step, time.Now()
	}
}

// Note prints a line that stays.
func (p *progress) Note(line string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.erase()
	fmt.Fprintln(p.out, line)
}

// clear makes room for results.
func (p *progress) clear() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.erase()
}

func (p *progress) erase() {
	if p.showing {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.showing = false
	}
}
