package main

import (
	"fmt"
	"html"
	"strings"
	"time"
)

// plotContest draws each side's pairs of functions over time as an SVG image, with a line for each seed.
func plotContest(rows []contestJSON, span time.Duration) []byte {
	const left, top, width, height, grid = 44, 32, 270, 160, 4
	const ours, theirs = "#0b6bcb", "#c2410c"
	most := 0
	for _, row := range rows {
		most = max(most, row.Ours.Pairs, row.Theirs.Pairs)
	}
	step := (most/grid/10 + 1) * 10
	var svg strings.Builder
	text := func(x, y int, anchor, colour, words string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, colour, html.EscapeString(words))
	}
	line := func(colour string, found []float64) {
		fmt.Fprintf(&svg, `<path fill="none" stroke="%s" stroke-width="1.5" d="M%d %d`, colour, left, top+height)
		for x, n := 1, 0; x <= width; x++ {
			before := n
			for n < len(found) && found[n] <= span.Seconds()*float64(x)/width {
				n++
			}
			if n > before {
				fmt.Fprintf(&svg, "H%dV%d", left+x, top+height-height*n/(grid*step))
			}
		}
		fmt.Fprintf(&svg, `H%d"/>`+"\n", left+width)
	}

	fmt.Fprintln(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="340" height="220" font-family="sans-serif" font-size="11">`)
	fmt.Fprintln(&svg, `<rect width="340" height="220" fill="white"/>`)
	text(left, 18, "start", "black", rows[0].FS+": pairs of functions")
	text(left+width-50, 18, "end", ours, "fsrace")
	text(left+width, 18, "end", theirs, "KCSAN")
	for i := range grid + 1 {
		y := top + height - height*i/grid
		fmt.Fprintf(&svg, `<path stroke="#ddd" d="M%d %dh%d"/>`+"\n", left, y, width)
		text(left-6, y+4, "end", "#555", fmt.Sprint(step*i))
		text(left+width*i/grid, top+height+16, "middle", "#555", fmt.Sprintf("%.3g min", span.Minutes()*float64(i)/grid))
	}
	for _, row := range rows {
		line(ours, row.Ours.Seconds)
		line(theirs, row.Theirs.Seconds)
	}
	return []byte(svg.String() + "</svg>\n")
}
