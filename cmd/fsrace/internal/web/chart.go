package web

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fsrace/fsrace/storage"
)

// The plot's size, in the units of the SVG's viewBox, which pages/campaign.html sets around it.
const plotWidth, plotHeight = 500, 180

type series struct{ kind, label string }

// A chart shows how some counts grew.
type chart struct {
	Title         string
	Lines         []chartLine
	Levels, Times []tick
}

type chartLine struct {
	Label, Path string
	Total       uint64
}

type tick struct {
	At    int
	Label string
}

// newChart spans the time of all the gains, so that charts of one campaign line up.
func newChart(title string, gains []storage.Gain, all ...series) chart {
	c := chart{Title: title}
	if len(gains) == 0 {
		return c
	}
	start := gains[0].At
	span := max(gains[len(gains)-1].At.Sub(start), 4*time.Second)
	var highest uint64
	grown := make([][plotWidth + 1]uint64, len(all)) // at each step of the plot
	for i, s := range all {
		line := chartLine{Label: s.label}
		for _, gain := range gains {
			if gain.Kind == s.kind {
				grown[i][int(plotWidth*gain.At.Sub(start).Seconds()/span.Seconds())] += gain.Count
				line.Total += gain.Count
			}
		}
		c.Lines, highest = append(c.Lines, line), max(highest, line.Total)
	}
	step := roundStep(highest)
	top := max(step, (highest+step-1)/step*step)
	height := func(n uint64) int { return plotHeight - int(plotHeight*n/top) }
	for i := range c.Lines {
		c.Lines[i].Path = stairs(grown[i][:], height)
	}
	for n := uint64(0); n <= top; n += step {
		c.Levels = append(c.Levels, tick{height(n), humanize.Comma(int64(n))})
	}
	layout := time.TimeOnly
	if span > 12*time.Hour {
		layout = "Jan 2 15:04"
	}
	for quarter := range 5 {
		c.Times = append(c.Times, tick{plotWidth * quarter / 4, start.Add(span / 4 * time.Duration(quarter)).UTC().Format(layout)})
	}
	return c
}

func stairs(grown []uint64, height func(uint64) int) string {
	var path strings.Builder
	var sum uint64
	fmt.Fprint(&path, "M0 ", plotHeight)
	for x, more := range grown {
		if sum += more; more > 0 {
			fmt.Fprintf(&path, "H%dV%d", x, height(sum))
		}
	}
	return fmt.Sprint(path.String(), "H", plotWidth)
}

// roundStep returns 1, 2 or 5 times a power of ten, of which five or fewer reach n.
func roundStep(n uint64) uint64 {
	for power := uint64(1); power < math.MaxUint64/100; power *= 10 {
		for _, step := range []uint64{power, 2 * power, 5 * power} {
			if 5*step >= n {
				return step
			}
		}
	}
	return n
}
