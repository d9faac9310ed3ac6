package main

import (
	"context"
	"encoding/json"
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
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/expfmt"

	"github.com/fsrace/fsrace/actors/jobs"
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

// expect checks that the page has each selector, took nothing from elsewhere, ran no markup and fits a narrow window.
func (b browser) expect(name string, selectors ...string) {
	b.t.Helper()
	for _, selector := range selectors {
		if len(b.texts(selector)) == 0 {
			b.t.Errorf("the page of %s lacks %s: %.500s", name, selector, b.texts("main"))
		}
	}
	for _, width := range []int64{390, 800, 1280} {
		b.expectSound(fmt.Sprint(name, "-", width), width)
	}
}

func (b browser) expectSound(name string, width int64) {
	b.t.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.EmulateViewport(width, 1000)); err != nil {
		b.t.Fatal(err)
	}
	var picture []byte
	sound, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!document.querySelector("#injected, script:not([src='/static/live.js'])") && document.title != "run" && document.styleSheets[0].cssRules.length > 0 &&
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
	b.browseCoverage()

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
	b.expect("race", ".sides .sideB", ".stack.sideA h3", ".why",
		".sideA pre", ".sideB pre", ".timeline .sideA.race", ".timeline .sideB.race", ".graph.sideB li",
		".stack code", ".locks")

	b.do(chromedp.Navigate(b.site + "/findings?evidence=needs-marking"))
	want = b.run("sql", "SELECT count() FROM races WHERE status = 'confirmed' AND hidden_by = '' AND has(evidence, 'needs-marking')")
	if tally := b.texts("#tally")[0]; want == "0" || !strings.HasPrefix(tally, "Findings: "+want+".") {
		b.t.Errorf("%s races need marking, and the page says %s", want, tally)
	}
	b.do(chromedp.Navigate(b.site + "/findings?fs=btrfs"))
	if rows := b.texts("#findings tr"); len(rows) > 0 {
		b.t.Errorf("btrfs has the findings %.200s", rows)
	}

	for _, path := range []string{"/findings?q=", "/findings?fs=", "/findings?campaign=", "/races/", "/crashes/", "/campaigns/",
		"/campaigns/" + b.run("sql", "SELECT campaign FROM campaigns") + "/coverage/"} {
		b.do(chromedp.Navigate(b.site + path + url.PathEscape(markup+"' OR 1=1 --")))
		if b.expect("refusal", "h1"); strings.Contains(b.texts("h1")[0], "Error") {
			b.t.Errorf("%s: %s", path, b.texts("main"))
		}
	}
}

func (b browser) browseCoverage() {
	var byCommand, onPage []string
	for line := range strings.Lines(b.run("coverage", "--json", "--by", "file")) {
		var count jobs.BlockCount
		if err := json.Unmarshal([]byte(line), &count); err != nil {
			b.t.Fatal(err)
		}
		byCommand = append(byCommand, fmt.Sprint(count.Place, " ", humanize.Comma(int64(count.Reached))))
	}
	reached := b.texts("#files td:nth-child(3)")
	for i, file := range b.texts("#files td:first-child") {
		onPage = append(onPage, file+" "+reached[i])
	}
	if !slices.Equal(onPage[:len(byCommand)], byCommand) {
		b.t.Errorf("the page has %v, and the command %v", onPage, byCommand)
	}
	b.click(`#files a[href^="?sort=blocks"]`)
	if largest := b.texts("#files td")[0]; !slices.Contains([]string{"fs/ext4/super.c", "fs/ext4/inode.c", "fs/ext4/mballoc.c"}, largest) {
		b.t.Errorf("the largest file is %s", largest)
	}

	b.click(`#files a[href$="/fs/ext4/inode.c"]`)
	b.expect("file", "#lines .all", "#lines .none", "#functions progress")
	lcov := regexp.MustCompile(`(?s)SF:fs/ext4/inode\.c\n.*?LF:(\d+)\nLH:(\d+)`).FindStringSubmatch(b.run("export", "--format", "lcov"))
	if ran := len(b.texts("#lines .all, #lines .some")); b.texts("#ran")[0] != lcov[2]+" of the "+lcov[1] || fmt.Sprint(ran) != lcov[2] {
		b.t.Errorf("the page says %s and marks %d lines, and lcov has %s of %s", b.texts("#ran"), ran, lcov[2], lcov[1])
	}
	source := must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`[...document.querySelectorAll("#lines code")].map(e => e.textContent).join("\n")`)))
	if !strings.HasPrefix(source, "// SPDX-License-Identifier") || !strings.Contains(source, "\n\t\treturn ") {
		b.t.Errorf("the source is not whole and indented: %.300s", source)
	}
	accessed := b.run("sql", "SELECT arrayStringConcat(groupUniqArray(concat('#L', toString(line), '.none')), ',') FROM site_stats WHERE file = 'fs/ext4/inode.c'")
	if red := b.texts(accessed); len(red) > 0 {
		b.t.Errorf("these lines have accesses, and count as never run: %q", red)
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

func TestTheDashboardIsLiveFromAnEmptyFolderOn(t *testing.T) {
	f := folder{t, filepath.Join(t.TempDir(), "work")}
	web := start(t, f.words("web", "--listen", "127.0.0.1:0")...)
	b := newBrowser(f, web.await(`(http://\S+)/`))
	await := func(selector string, n int) {
		t.Helper()
		eventually(t, "the page has "+selector, func() bool { return len(b.texts(selector)) == n })
	}
	b.do(chromedp.Navigate(b.site))
	b.expect("empty", "#overview")
	f.run("fuzz", "--fs", "tmpfs", "--runs", "4")
	await("#campaigns .stopped", 1)

	// The keyboard stays on its link while the table around it is replaced.
	tmpfs := f.run("sql", "SELECT campaign FROM campaigns")
	must(chromedp.Run(b.ctx, chromedp.Focus(chromedp.CSS("#campaigns a"))))
	f.run("fuzz", "--fs", "ext4", "--runs", "2")
	await("#campaigns .stopped", 2)
	b.do(chromedp.KeyEvent("\r"))
	if heading := b.texts("h1")[0]; !strings.HasPrefix(heading, "tmpfs") {
		t.Errorf("the focus has moved, and leads to %s", heading)
	}

	b.do(chromedp.Navigate(b.site + "/campaigns/" + tmpfs[:6]))
	f.run("fuzz", "--fs", "tmpfs", "--runs", "4")
	runs := f.run("sql", "SELECT count() FROM runs WHERE fs = 'tmpfs'")
	eventually(t, "the page has the runs of the resumed campaign", func() bool { return b.texts("#runs")[0] == runs })

	// A real worker comes and goes, and the runs of a served campaign are all its own.
	b.do(chromedp.Navigate(b.site))
	serve := start(t, f.words("serve", "--fs", "tmpfs", "--profile", "small", "--listen", "127.0.0.1:0")...)
	worker := start(t, append(strings.Fields(serve.await(`workers join with: (.*)`)), "--vms", "1")...)
	await("#workers tbody tr", 1)
	await("#campaigns .running", 1)
	worker.stop()
	await("#workers tbody tr", 0)
	await("#campaigns .paused", 1)
	serve.stop()
	web.stop()
	await("#stale:not([hidden])", 1)
}
