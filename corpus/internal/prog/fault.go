package prog

import (
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// underFault is extend for the call that a scene is about. If the target has faults, one mostly comes just before it.
func (g Generator) underFault(p *Prog, syscall *spec.Syscall) {
	g.extend(p, syscall, 0)
	faults := slices.DeleteFunc(slices.Clone(spec.Faults), func(s *spec.Syscall) bool { return !g.Allows(s) })
	if len(faults) > 0 && !g.oneIn(3) {
		var fault Prog
		g.extend(&fault, pick(g, faults), 0)
		*p = slices.Insert(*p, len(*p)-1, fault...)
	}
}
