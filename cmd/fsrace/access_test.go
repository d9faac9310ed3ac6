package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// visit asks for a page from a socket that another user makes, and returns the status line of the answer.
func visit(t *testing.T, address, request string) string {
	asAnother := []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	if os.Geteuid() != 0 {
		// The first of our subordinate ids.
		asAnother = []string{"unshare", "--map-auto", "--setuid=0", "--setgid=0"}
	}
	const script = `exec 3<>"/dev/tcp/${0%:*}/${0##*:}"; printf '%s\r\nHost: localhost\r\n\r\n' "$1" >&3; head -n 1 <&3`
	return sh(t, append(asAnother, "bash", "-c", script, address, request)...)
}

func TestTheDashboardIsClosedToOtherUsers(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.open()
	closed := start(t, f.words("web", "--listen", "127.0.0.1:0")...).await(`http://(\S+)/`)
	for _, request := range []string{"GET /", "GET /findings", "GET /metrics", "POST /triage"} {
		if status := visit(t, closed, request+" HTTP/1.1"); !strings.Contains(status, "403") {
			t.Errorf("another user's %s gets %s", request, status)
		}
	}
	for _, path := range []string{"/", "/findings", "/metrics"} {
		if status, _ := get(f, "http://"+closed+path, func(*http.Request) {}); status != http.StatusOK {
			t.Errorf("the owner's %s gets %d", path, status)
		}
	}

	credentials := filepath.Join(t.TempDir(), "web")
	if err := os.WriteFile(credentials, []byte("a:b\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	opened := start(t, f.words("web", "--listen", "127.0.0.1:0", "--credentials", credentials)...)
	status := visit(t, opened.await(`http://(\S+)/`), "GET /metrics HTTP/1.1\r\nAuthorization: Basic YTpi")
	if !strings.Contains(status, "200") {
		t.Errorf("a user who was given the credentials gets %s", status)
	}
}
