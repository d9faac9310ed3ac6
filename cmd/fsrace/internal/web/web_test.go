package web

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/plot"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/db"
)

func TestTheGuardAdmitsOnlyWhomItShould(t *testing.T) {
	private, shared := Site{}, Site{Credentials: access.Credentials{User: "visitor", Secret: "open:sesame"}}
	for name, c := range map[string]struct {
		site                       Site
		host, password, fetchedFor string
		want                       int
	}{
		"a name that points at loopback": {site: private, host: "example.org", want: http.StatusMisdirectedRequest},
		"a socket of unknown owner":      {site: private, host: "localhost", want: http.StatusForbidden},
		"half of the password":           {site: shared, password: "open", want: http.StatusUnauthorized},
		"the password":                   {site: shared, password: "open:sesame", want: http.StatusNoContent},
		"another site's form": {
			site: shared, password: "open:sesame", fetchedFor: "cross-site", want: http.StatusForbidden,
		},
	} {
		request := httptest.NewRequest(http.MethodPost, "/triage", nil)
		request.Host = c.host
		request.SetBasicAuth("visitor", c.password)
		request.Header.Set("Sec-Fetch-Site", c.fetchedFor)
		response := httptest.NewRecorder()
		inside := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }
		c.site.guard(http.HandlerFunc(inside)).ServeHTTP(response, request)
		if response.Code != c.want || response.Header().Get("Content-Security-Policy") == "" {
			t.Errorf("%s gets %d with %v, and not %d", name, response.Code, response.Header(), c.want)
		}
	}
}

func TestOnlyAnOpenSocketOfOurUserIsOurs(t *testing.T) {
	loopback, us := net.IPv4(127, 0, 0, 1), uint64(os.Geteuid())
	visitor, dashboard := &net.TCPAddr{IP: loopback, Port: 40000}, &net.TCPAddr{IP: loopback, Port: 8080}
	for name, c := range map[string]struct {
		uid, inode, port uint64
		want             bool
	}{
		"ours":               {us, 7, 40000, true},
		"another user's":     {us + 1, 7, 40000, false},
		"closed":             {us, 0, 40000, false},
		"another connection": {us, 7, 40001, false},
	} {
		sockets := procfs.NetTCP{
			{LocalAddr: loopback, LocalPort: c.port, RemAddr: loopback, RemPort: 8080, UID: c.uid, Inode: c.inode},
		}
		if got := ownsSocket(sockets, visitor, dashboard); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAFormLeadsBackWithinTheDashboard(t *testing.T) {
	group := query.TriageState{Entries: []finding.Entry{
		{Finding: &messages.Finding{Id: "a1"}}, {Finding: &messages.Finding{Id: "a2"}},
	}}
	for back, want := range map[string]string{
		"/findings?q=size":                    "/findings?q=size",
		"https://example.org/findings?q=size": "/findings?q=size",
		"/findings?q=size#row-3":              "/findings?q=size#row-3",
		"/findings/a2":                        "/findings/a2#verdicts",
		"//example.org":                       "/findings/a1#verdicts",
	} {
		if got := newVerdictForm(group, back).next(); got != want {
			t.Errorf("%s leads to %s, and not to %s", back, got, want)
		}
	}
}

func TestATimelineNamesTheKindOfEachStep(t *testing.T) {
	page := racePage{Race: &messages.Race{Steps: []*messages.Step{
		{Text: "is held"}, {Second: true, Text: "takes i_lock"}, {Second: true, Text: "* writes 1"}, {Text: "reads 1"},
	}}}
	want := []moment{
		{false, "is stopped here by fsrace", "held"}, {true, "takes i_lock", "lock"},
		{true, "writes 1", "race"}, {false, "reads 1", "access"},
	}
	if got := page.timeline(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestPlotsLeaveOutTheTimeInWhichACampaignStood(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	h := newHistory([]db.Gain{
		{Kind: "run", At: start, Count: 1}, {Kind: "branch", At: start.Add(10 * time.Second), Count: 5},
		{Kind: "branch", At: start.Add(time.Hour), Count: 2}, {Kind: "run", At: start.Add(time.Hour + 20*time.Second), Count: 1},
	})
	want := []plot.Gain{{At: 10 * time.Second, Count: 5}, {At: 10 * time.Second, Count: 2}}
	if h.Fuzzed != 30*time.Second || !h.Began.Equal(start) || !slices.Equal(h.gains["branch"], want) {
		t.Errorf("got %+v", h)
	}
}
