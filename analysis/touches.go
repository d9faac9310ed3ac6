package analysis

import (
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// maxTouches bounds one answer. Later runs report the rest.
const maxTouches = 1500

// Touches returns the sites at which the calls of a valid trace use fields of
// shared objects. It leaves out those that it has returned before, unless they
// now hold fewer locks, and those of the mount, which every run has.
func (c *Checker) Touches(t trace.Trace) (touches []*messages.Touch) {
	c.census(t, func(call uint32, site *messages.SiteStat) {
		if locks, known := c.touched[site.Pc]; site.Field == "" || site.Initialising || known && locks <= len(site.Locks) || len(touches) == maxTouches {
			return
		}
		if c.touched[site.Pc] = len(site.Locks); call != trace.NoCall {
			touches = append(touches, &messages.Touch{Call: call, Site: site})
		}
	})
	return touches
}
