package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"

	"github.com/fsrace/fsrace/storage/access"
)

// A note and a few short fields, with every byte escaped.
const maxBody = 64 << 10

// Should some text ever escape the templates, it still could not run, or load anything but our own files.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; " +
		"connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-cache, private",
}

// guard keeps strangers out, and other sites' pages from reading or posting.
func (s Site) guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxBody))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		ownerOnly := s.Credentials.User == ""
		switch {
		case ownerOnly && !access.IsLoopback(r.Host):
			// A site that points its own name at loopback would otherwise be our origin.
			http.Error(w, "this dashboard has no --credentials, so it answers only as localhost or 127.0.0.1",
				http.StatusMisdirectedRequest)
		case ownerOnly && !fromOwner(r):
			http.Error(w, "this dashboard answers only the user who started it: to let others in, "+
				"start it with --credentials FILE", http.StatusForbidden)
		case !ownerOnly && !s.admits(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="fsrace", charset="UTF-8"`)
			http.Error(w, "give the user and the password of the dashboard's --credentials", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s Site) admits(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	given := sha256.Sum256([]byte(user + ":" + password))
	wanted := sha256.Sum256([]byte(s.Credentials.User + ":" + s.Credentials.Secret))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
