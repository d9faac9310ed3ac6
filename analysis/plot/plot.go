// Package plot draws how some counts grew over time, as an SVG image. Its colours are attributes and
// not styles, so it stands alone as a file, and also in a page that allows no inline style.
package plot

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The size of the area between the axes, which plot.svg sets its margins around.
const width, height = 500, 180

var (
	//go:embed plot.svg
	layout  string
	drawing = template.Must(template.New("plot").Parse(layout))
	colours = []string{"#0b6bcb", "#c2410c"}
)

// A Plot has up to two series.
type Plot struct {
	Title  string
	Span   time.Duration
	Label  func(time.Duration) string // for the axis of time
	Series []Series
}

// A Series is some lines of one colour.
type Series struct {
	Name  string
	Lines [][]Gain
}

// A Gain is by how much a count grew at one moment.
type Gain struct {
	At    time.Duration
	Count uint64
}

// Total returns what some gains come to.
func Total(gains []Gain) (total uint64) {
	for _, gain := range gains {
		total += gain.Count
	}
	return total
}

type tick struct {
	At    int
	Label string
}

type drawnSeries struct {
	Name, Colour string
	Paths        []string
}

// Write draws the plot.
func (p Plot) Write(w io.Writer) error {
	page := struct {
		Title         string
		Levels, Times []tick
		Series        []drawnSeries
	}{Title: p.Title}
	highest := p.highest()
	step := roundStep(highest)
	top := max(step, (highest+step-1)/step*step)
	y := func(n uint64) int { return height - int(height*n/top) }
	for n := uint64(0); n <= top; n += step {
		page.Levels = append(page.Levels, tick{y(n), humanize.Comma(int64(n))})
	}
	for quarter := range 5 {
		page.Times = append(page.Times, tick{width * quarter / 4, p.Label(p.Span * time.Duration(quarter) / 4)})
	}
	for i, series := range p.Series {
		drawn := drawnSeries{Name: series.Name, Colour: colours[i]}
		for _, line := range series.Lines {
			drawn.Paths = append(drawn.Paths, p.stairs(line, y))
		}
		page.Series = append(page.Series, drawn)
	}
	return drawing.Execute(w, page)
}

func (p Plot) highest() (highest uint64) {
	for _, series := range p.Series {
		for _, line := range series.Lines {
			highest = max(highest, Total(line))
		}
	}
	return highest
}

// stairs has at most one step for each unit of the width. It leaves out what comes after the span.
func (p Plot) stairs(gains []Gain, y func(uint64) int) string {
	var grown [width + 1]uint64
	for _, gain := range gains {
		if gain.At <= p.Span {
			grown[p.column(gain.At)] += gain.Count
		}
	}
	var path strings.Builder
	var sum uint64
	fmt.Fprint(&path, "M0 ", height)
	for x, more := range grown {
		sum += more
		if more > 0 {
			fmt.Fprintf(&path, "H%dV%d", x, y(sum))
		}
	}
	return fmt.Sprint(path.String(), "H", width)
}

// column puts at the start what came before it, as a gain timed by another machine's clock may have.
func (p Plot) column(at time.Duration) int {
	if at <= 0 {
		return 0
	}
	return min(width, int(width*at.Seconds()/p.Span.Seconds()))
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
