package analysis

import (
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// maxTouches bounds one answer. Later runs report the rest.
const maxTouches = 1500

// Touches is that of an Examination.
func (c *Checker) Touches(t trace.Trace) []*messages.Touch { return c.Examine(t).Touches() }

// Touches returns the sites at which the calls use fields of
// shared objects. It leaves out those that it has returned before, unless they
// now hold fewer locks, and those of the mount, which every run has.
func (e *Examination) Touches() (touches []*messages.Touch) {
	c := e.checker
	e.census(func(call uint32, _ bool, site *messages.SiteStat) {
		if locks, known := c.touched[site.Pc]; site.Field == "" || site.Initialising || known && locks <= len(site.Locks) || len(touches) == maxTouches {
			return
		}
		if c.touched[site.Pc] = len(site.Locks); call != trace.NoCall {
			touches = append(touches, &messages.Touch{Call: call, Site: site})
		}
	})
	return touches
}
