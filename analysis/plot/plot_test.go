package plot_test

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fsrace/fsrace/analysis/plot"
)

type image struct {
	Label string   `xml:"aria-label,attr"`
	Names []string `xml:"text>tspan"`
	Paths []struct {
		Steps string `xml:"d,attr"`
	} `xml:"path"`
}

func draw(t *testing.T, title string, span time.Duration, gains ...plot.Gain) (drawn image) {
	var text strings.Builder
	series := []plot.Series{{Name: title, Lines: [][]plot.Gain{gains}}}
	p := plot.Plot{Title: title, Span: span, Label: time.Duration.String, Series: series}
	if err := p.Write(&text); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal([]byte(text.String()), &drawn); err != nil {
		t.Fatalf("%v in:\n%s", err, text.String())
	}
	return drawn
}

func TestNamesAreEscaped(t *testing.T) {
	const title = `<b class="x">&'`
	if got := draw(t, title, time.Hour); got.Label != title || !slices.Equal(got.Names, []string{title}) {
		t.Errorf("got %+v", got)
	}
}

func TestALineClimbsByItsGains(t *testing.T) {
	for want, got := range map[string]image{
		"M0 180H500":              draw(t, "nothing", time.Hour),
		"M0 180H250V90H500V0H500": draw(t, "two", 10, plot.Gain{At: 5, Count: 5}, plot.Gain{At: 10, Count: 5}),
		"M0 180H0V0H500":          draw(t, "no span", 0, plot.Gain{Count: 1}),
		"M0 180H0V90H500":         draw(t, "outside", 10, plot.Gain{At: -5, Count: 1}, plot.Gain{At: 11, Count: 1}),
	} {
		if got.Paths[0].Steps != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
