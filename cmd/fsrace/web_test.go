package main

import (
	"context"
	"flag"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/prometheus/common/expfmt"
)

var screenshots = flag.String("screenshots", "", "a `folder` for a picture of each page of the dashboard")

// markup would show as an element, and set the title, if it were taken for HTML.
const markup = `</p></pre></textarea>"'><img id="injected" src=x onerror="document.title='run'">`

type browser struct {
	folder
	ctx  context.Context
	site string
}

func newBrowser(f folder, site string) browser {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(must(exec.LookPath("chromium"))),
		chromedp.WindowSize(1280, 1000), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(time.Minute))
	ctx, expire := context.WithTimeout(f.t.Context(), 3*time.Minute)
	ctx, end := chromedp.NewExecAllocator(ctx, options...)
	ctx, _ = chromedp.NewContext(ctx)
	f.t.Cleanup(func() { end(); expire() })
	return browser{f, ctx, site}
}

// do waits for the page that the actions lead to.
func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) texts(selector string) []string {
	b.t.Helper()
	texts, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent.trim())", selector)))
	if err != nil {
		b.t.Fatal(err)
	}
	return texts
}

// expect checks that the page has each selector, took nothing from elsewhere and ran no markup.
func (b browser) expect(name string, selectors ...string) {
	b.t.Helper()
	for _, selector := range selectors {
		if len(b.texts(selector)) == 0 {
			b.t.Errorf("the page of %s lacks %s: %.500s", name, selector, b.texts("main"))
		}
	}
	var picture []byte
	sound, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!document.querySelector("#injected, script") && document.title != "run" && document.styleSheets[0].cssRules.length > 0 &&
		performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin)) && document.documentElement.scrollWidth <= innerWidth`))
	if err == nil && *screenshots != "" {
		if picture, err = chromedp.Run(b.ctx, chromedp.CaptureScreenshot()); err == nil {
			err = os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)
		}
	}
	if err != nil || !sound {
		b.t.Errorf("the page of %s is not sound: %v", name, err)
	}
}

func testWeb(f folder) {
	web := start(f.t, f.words("web", "--listen", "127.0.0.1:0")...)
	b := newBrowser(f, web.await(`(http://\S+)/`))
	b.browse()
	b.visitAnotherSite()
	checkMetrics(f, b.site)
	web.stop()
	checkCredentials(f)
}

func (b browser) browse() {
	b.do(chromedp.Navigate(b.site))
	b.expect("overview", "#campaigns .stopped")
	b.click("#campaigns a")
	b.expect("campaign", "svg path.series0[d*=V]", "svg path.series1[d*=V]", "#files progress")
	b.click(`#files a[href$="/fs/ext4/inode.c"]`)
	b.expect("file", "#lines .all", "#lines .none")

	b.click(`nav a[href="/findings"]`)
	b.expect("findings", "#findings .evidence")
	fields := b.texts("#findings .field")
	want := b.run("sql", "SELECT uniqExact(finding) FROM races WHERE status = 'confirmed' AND hidden_by = ''")
	if fmt.Sprint(len(fields)) != want {
		b.t.Errorf("the page lists %d findings of %s", len(fields), want)
	}
	b.do(chromedp.SetValue(chromedp.CSS("[name=sort]"), "field"), chromedp.Click(chromedp.CSS(".filters button")))
	if sorted := b.texts("#findings .field"); !slices.IsSorted(sorted) || len(sorted) != len(fields) {
		b.t.Errorf("sorted by field, they are %v", sorted)
	}
	field := slices.Max(fields) // which has a name
	b.do(chromedp.SendKeys(chromedp.CSS("[name=q]"), field+"\r"))
	if found := b.texts("#findings .field"); !slices.Contains(found, field) || len(found) == len(fields) {
		b.t.Errorf("a search for %s finds %v", field, found)
	}
	b.click("#findings .field")
	b.expect("race", ".sideA pre", ".sideB pre", ".timeline .sideA.race", ".timeline .sideB.race", ".graph.sideB li",
		".stack code", ".locks")

	for _, path := range []string{"/findings?q=", "/findings?campaign=", "/races/", "/crashes/", "/campaigns/",
		"/campaigns/" + b.run("sql", "SELECT campaign FROM campaigns") + "/coverage/"} {
		b.do(chromedp.Navigate(b.site + path + url.PathEscape(markup+"' OR 1=1 --")))
		if b.expect("refusal", "h1"); strings.Contains(b.texts("h1")[0], "Error") {
			b.t.Errorf("%s: %s", path, b.texts("main"))
		}
	}
}

func (b browser) visitAnotherSite() {
	race, events := b.run("sql", "SELECT min(id) FROM races"), b.run("events")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><p id="read">not yet</p><form method="post" action="%s/triage"><input name="id" value="%s"><button name="verdict" value="benign"></form>
			<script>fetch("%[1]s/findings").then(r => r.text(), () => "nothing").then(text => { read.textContent = text; read.className = "done" })</script>`, b.site, html.EscapeString(race))
	}))
	defer other.Close()
	b.do(chromedp.Navigate(other.URL), chromedp.WaitReady(chromedp.CSS(".done")))
	if read := b.texts("#read")[0]; read != "nothing" {
		b.t.Errorf("another site reads %.100s", read)
	}
	if b.click("button"); b.run("events") != events {
		b.t.Error("another site has triaged a race")
	}
	status, _ := get(b.folder, b.site, func(r *http.Request) { r.Host = "rebound.example.org" })
	if status != http.StatusMisdirectedRequest {
		b.t.Errorf("under another site's name, the status is %d", status)
	}
}

func get(f folder, address string, change func(*http.Request)) (status int, body string) {
	request := must(http.NewRequestWithContext(f.t.Context(), http.MethodGet, address, nil))
	change(request)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func checkMetrics(f folder, site string) {
	_, body := get(f, site+"/metrics", func(*http.Request) {})
	families := must(new(expfmt.TextParser).TextToMetricFamilies(strings.NewReader(body)))
	got := fmt.Sprint(families["fsrace_runs_total"].Metric[0].Counter.GetValue(), "\t",
		families["fsrace_alias_pairs"].Metric[0].Gauge.GetValue())
	want := f.run("sql", "SELECT count(), (SELECT count() FROM coverage WHERE kind = 'alias') FROM runs")
	if got != want {
		f.t.Errorf("the metrics say %q, and SQL %q", got, want)
	}
	manual := string(must(os.ReadFile("../../docs/reference/web.md")))
	for name := range families {
		if !strings.Contains(manual, "`"+name+"`") {
			f.t.Errorf("the manual lacks %s", name)
		}
	}
}

func checkCredentials(f folder) {
	file := filepath.Join(f.t.TempDir(), "credentials")
	if err := os.WriteFile(file, []byte("visitor:open:sesame\n"), 0o600); err != nil {
		f.t.Fatal(err)
	}
	web := start(f.t, f.words("web", "--listen", "127.0.0.1:0", "--credentials", file)...)
	for password, want := range map[string]int{"open:sesame": http.StatusOK, "open": http.StatusUnauthorized,
		"": http.StatusUnauthorized} {
		status, _ := get(f, web.await(`http://\S+`)+"metrics", func(r *http.Request) {
			r.SetBasicAuth("visitor", password)
		})
		if status != want {
			f.t.Errorf("with the password %q, the status is %d", password, status)
		}
	}
	web.stop()
}
