package sitestat

import (
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// maxTouches bounds one answer. Later runs report the rest.
const maxTouches = 1500

// fewestLocks has, by site, the fewest locks that Touches has seen it under.
var fewestLocks = index.PerKernel(func(*index.Kernel) map[uint32]int { return map[uint32]int{} })

// Touches returns the sites at which the calls use fields of shared objects. It leaves out those that
// it has returned before, unless they now hold fewer locks.
func Touches(run *index.Run) (touches []*messages.Touch) {
	fewest := fewestLocks(run.Kernel)
	count(run, func(call uint32, _ bool, site *messages.SiteStat) {
		locks, known := fewest[site.Pc]
		isNews := !known || len(site.Locks) < locks
		if isNews && call != trace.NoCall && site.Field != "" && !site.Initialising && len(touches) < maxTouches {
			fewest[site.Pc] = len(site.Locks)
			touches = append(touches, &messages.Touch{Call: call, Site: site})
		}
	})
	return touches
}
