// Package web is the dashboard. Its pages are made on the server, and no query that they run has anything that a
// visitor typed. Its one script only fetches a page again.
package web

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/outage"
)

//go:embed pages static
var files embed.FS

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"count": func(n uint64) string { return humanize.Comma(int64(n)) },
	"comma": func(n int) string { return humanize.Comma(int64(n)) },
	"races": func(n int) string { return prose.Plural(n, "race") },
	"bytes": humanize.Bytes,
	"date":  func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") },
	"percent": func(part, whole int) string {
		return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
	},
	"telling":       finding.Telling,
	"isEffect":      finding.IsEffect,
	"suggestsHarm":  finding.SuggestsHarm,
	"meaning":       finding.Meaning,
	"evidenceKinds": finding.EvidenceKinds,
	"noun":          finding.Noun,
	"link":          link,
	"join":          strings.Join,
	"verdicts":      func() []string { return finding.Verdicts },
	"maxNote":       func() int { return finding.MaxNote },
	"source":        messages.SourceFrame,
}).ParseFS(files, "pages/*.html"))

// A Site shows one store.
type Site struct {
	Store        *storage.Store
	Credentials  access.Credentials // with no user, only the user who runs this may visit
	Suppressions func() ([]finding.Suppression, error)
	Replay       func(id string) string // the command that replays a finding
	Sites        func(context.Context, *storage.Store, *messages.Campaign) (*messages.SiteTable, error)
}

const patience, outOfPatience = 20 * time.Second, "The store has not answered in 20 s: `fsrace status` may say why. " +
	"If you gave a verdict, look whether it stands before you give it again."

// Serve answers visitors until ctx ends.
func (s Site) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s.guard(http.TimeoutHandler(s.routes(), patience, outOfPatience)),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.Serve(listener)
}

func (s Site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", page("overview", s.overview))
	mux.Handle("GET /campaigns/{campaign}", page("campaign", s.campaign))
	mux.Handle("GET /campaigns/{campaign}/coverage/{file...}", page("file", s.file))
	mux.Handle("GET /findings", page("findings", s.findings))
	for _, folder := range []string{"findings", "races", "crashes"} {
		mux.Handle("GET /"+folder+"/{id}", page("finding", s.finding))
	}
	mux.HandleFunc("POST /triage", s.triage)
	mux.Handle("GET /metrics", s.metrics())
	mux.Handle("GET /static/", http.FileServerFS(files))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { fail(w, notFound("there is no such page")) })
	return mux
}

func link(id string) string { return "/findings/" + id }

// page renders a template with what load returns for a request.
func page[Data any](name string, load func(*http.Request) (Data, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var html bytes.Buffer
		data, err := load(r)
		if err == nil {
			err = pages.ExecuteTemplate(&html, name+".html", data)
		}
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = html.WriteTo(w) // the visitor has left
	}
}

// A refusal is an error that lies in the request.
type refusal struct {
	error
	status int
}

func notFound(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), http.StatusNotFound}
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if refused, ok := errors.AsType[refusal](err); ok {
		status = refused.status
	} else if errors.Is(err, query.ErrNoSuchID) {
		status = http.StatusNotFound
	} else if outage.Is(err) {
		status = http.StatusServiceUnavailable
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	problem := struct{ Title, Cause string }{http.StatusText(status), err.Error()}
	_ = pages.ExecuteTemplate(w, "error.html", problem)
}
