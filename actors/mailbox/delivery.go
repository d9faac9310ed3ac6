package mailbox

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/outage"
)

const (
	// A message is set aside once it has failed this often in one actor, or fails after so many deliveries to any.
	maxTries, maxTriesAnywhere = 3, 12
	// Or once this many workers have taken it and not come back, which nothing but the message itself explains.
	maxDeliveries = 20
)

var errAbandoned = fmt.Errorf("%d times it was taken and never answered", maxDeliveries)

// deliver hands the actor what its consumer has fetched, and then asks for more.
// After a failure it does not: the consumer stops with the actor, and hands the rest back.
func (s *shell) deliver(c *Context, f fetched) error {
	if f.incarnation != s.incarnation || s.ctx.Err() != nil {
		c.proto.Stop(f.consumer) // or one from a start that met an outage would keep its messages for good
		return nil
	}
	for _, group := range groups(f.deliveries) {
		if err := s.deliverGroup(c, f.feed, group); err != nil {
			f.deliveries.Return()
			return err
		}
	}
	if f.err != nil {
		if err := awaitQueue(c, f.feed.Queue, f.err); err != nil {
			return err
		}
	}
	root := c.proto.ActorSystem().Root
	f.feed.pause = time.AfterFunc(f.feed.Interval-time.Since(f.began), func() { root.Send(f.consumer, fetch{}) })
	return nil
}

// groups keeps new messages together, and each that comes again on its own, so that a failure has one message to blame.
func groups(deliveries bus.Deliveries) (groups []bus.Deliveries) {
	var fresh bus.Deliveries
	for _, delivery := range deliveries {
		if delivery.Repeated() {
			groups = append(groups, bus.Deliveries{delivery})
		} else {
			fresh = append(fresh, delivery)
		}
	}
	if len(fresh) > 0 {
		groups = append(groups, fresh)
	}
	return groups
}

// deliverGroup fails even if it has set a message aside, since the actor may be half way through that.
func (s *shell) deliverGroup(c *Context, feed *Feed, group bus.Deliveries) (failure error) {
	err := group.Handle(func() error {
		failure = s.handleGroup(c, feed, group)
		if failure == nil && feed.Defers {
			return bus.ErrDeferred
		}
		if !s.blames(group, failure) {
			return failure
		}
		delivery := group[0]
		s.failures[delivery.ID()]++
		if s.failures[delivery.ID()] >= maxTries || delivery.Count() >= maxTriesAnywhere {
			return setAside(c, delivery, failure)
		}
		return failure
	})
	return cmp.Or(err, failure)
}

func (s *shell) handleGroup(c *Context, feed *Feed, group bus.Deliveries) error {
	if feed.Limit == 1 && group[0].Count() > maxDeliveries {
		return errAbandoned
	}
	repeated := group[0].Repeated()
	return c.Retry(func() (err error) {
		c.Message, err = feed.pack(group, repeated)
		if err != nil {
			return err
		}
		repeated = true
		return s.call(c)
	})
}

// blames reports whether a failure counts against the one message of a group.
func (s *shell) blames(group bus.Deliveries, failure error) bool {
	return failure != nil && len(group) == 1 && s.ctx.Err() == nil &&
		!IsFatal(failure) && !errors.Is(failure, bus.ErrOvertaken)
}

func setAside(c *Context, delivery bus.Delivery, failure error) error {
	return c.Retry(func() error {
		aside, err := delivery.SetAside(c, failure)
		if err == nil {
			c.Warn(fmt.Sprintf("the %s has set aside a message of run %d, which always fails: %s\n"+
				"the view set_aside lists it, and `fsrace retry` tries it again",
				aside.Queue, aside.RunId, aside.Error))
		}
		return err
	})
}

// awaitQueue returns once the bus answers again, if a fetch failed for an outage.
func awaitQueue(c *Context, queue *bus.Queue, failure error) error {
	if !outage.Is(failure) {
		return failure
	}
	return c.Retry(func() error {
		err := failure
		if err == nil {
			_, err = queue.Progress(c)
		}
		failure = nil
		return err
	})
}
