package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// WritePatch writes the message for a diff that marks a race, and then the diff. A replay must have checked that.
func (r Report) WritePatch(w io.Writer, diff string) error {
	var p page
	p.line("Subject: [PATCH] ", r.Fs, ": mark the lockless accesses to ", r.Field)
	p.line()
	var accesses []string
	for _, side := range []*messages.Side{r.Race.First, r.Race.Second} {
		locks := "with no lock"
		if names := side.LockNames(); len(names) > 0 {
			locks = "under " + strings.Join(names, ", ")
		}
		accesses = append(accesses,
			fmt.Sprintf("a %s in %s(), %s", side.Kind(), messages.SourceFrame(side.Stack).Function, locks))
	}
	p.wrap("", fmt.Sprintf("Two accesses to %s can be concurrent: %s, and %s. "+
		"Mark them, so that the compiler neither tears nor repeats them.", r.Field, accesses[0], accesses[1]))
	p.line()
	p.wrap("", fmt.Sprintf("The concurrency fuzzer fsrace made the two collide in Linux %s, "+
		"and saw no harm come of it. With this change, it finds both marked where they meet.", r.Campaign.KernelRelease))
	p.line("---")
	p.WriteString(diff)
	_, err := p.WriteTo(w)
	return err
}
