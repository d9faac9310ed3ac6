package order_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/internal/order"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestWhatPutsOneAccessAfterAnother(t *testing.T) {
	for transcript, want := range map[string]bool{
		"a write x; b read x": false,
		"a write x; a release wait q; b acquire wait q; b read x":                               true,
		"a release wait q; a write x; b acquire wait q; b read x":                               false,
		"a write x; a release wait q; b acquire wait r; b read x":                               false,
		"a write x; a release work w; k begin work w; k end work v; b acquire work v; b read x": true,
		"a write x; a release wait q; b alloc q; b acquire wait q; b read x":                    false,
		"a write x; a release wake-up q; c acquire wake-up q; b acquire wake-up q; b read x":    false,
		"a lock m; a write x; a unlock m; b lock m; b read x":                                   false,
		"a lock m bit0; io write x; io unlock m bit0; b lock m bit0; b read x":                  true,
		"a lock g reader; a read x; a unlock g reader; b acquire rcu g; b write x":              true,
		"a read x; a lock g reader; a unlock g reader; b acquire rcu g; b write x":              false,
	} {
		var o order.Order
		var points []order.Point
		for seq, r := range fixture.Transcribe(t, strings.Split(transcript, "; ")...) {
			if r.Kind == trace.Access {
				points = append(points, o.Access(seq, r.Context))
			} else {
				o.Apply(&r)
			}
		}
		if points[1].Follows(points[0].Epoch) != want {
			t.Errorf("%s: want %v", transcript, want)
		}
	}
}

func TestInfluenceIsNoOrdering(t *testing.T) {
	var o order.Order
	write := o.Access(0, 1)
	o.Influence(2, write)
	if read := o.Access(1, 2); read.Follows(write.Epoch) || !read.InfluencedBy(write.Epoch) {
		t.Errorf("%+v is after %+v in the wrong order", read, write)
	}
}
