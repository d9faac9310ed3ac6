// Package access is how a service is reached and how a listener is guarded:
// addresses, credentials and TLS.
package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages/textfile"
)

// ErrBad marks an address, credentials or a certificate that the user has to mend.
var ErrBad = errors.New("bad connection settings")

func bad(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrBad, fmt.Errorf(format, args...))
}

// A Service says how to reach a server. It names its secrets and does not hold them.
type Service struct {
	URL         string
	Credentials string // a file
	CA          string // a file of certificates to trust besides the system's
}

// An Endpoint is a Service that has been checked and read.
type Endpoint struct {
	URLs []*url.URL
	Credentials
	TLS *tls.Config
}

// String is safe to print.
func (e Endpoint) String() string {
	var urls []string
	for _, u := range e.URLs {
		urls = append(urls, u.String())
	}
	return strings.Join(urls, ",")
}

// Resolve takes one URL or several with commas between them. Its errors never
// repeat a URL, which may hold a password.
func (s Service) Resolve(name string, schemes ...string) (e Endpoint, err error) {
	for text := range strings.SplitSeq(s.URL, ",") {
		text = strings.TrimSpace(text)
		if !strings.Contains(text, "://") {
			text = schemes[0] + "://" + text
		}
		u, err := url.Parse(text)
		switch {
		case strings.ContainsAny(text, "@?"):
			return e, bad("the --%s URL has credentials or a query, which every user of this host can "+
				"see in its process list: put credentials in a file for --%[1]s-credentials", name)
		case err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme):
			return e, bad("give --%s a URL such as %s://HOST:PORT, or %s:// for TLS", name, schemes[0], schemes[1])
		}
		e.URLs = append(e.URLs, u)
	}
	if s.Credentials != "" {
		e.Credentials, err = ReadCredentials(s.Credentials)
		if err != nil {
			return e, err
		}
	}
	e.TLS, err = trusting(s.CA)
	return e, err
}

func trusting(ca string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca == "" {
		return config, nil
	}
	certificates, err := os.ReadFile(ca)
	if err != nil {
		return nil, bad("%w: give --tls-ca a file that you can read", err)
	}
	config.RootCAs, err = x509.SystemCertPool()
	if err != nil {
		config.RootCAs = x509.NewCertPool()
	}
	if !config.RootCAs.AppendCertsFromPEM(certificates) {
		return nil, bad("%s holds no certificate: give --tls-ca a PEM file", ca)
	}
	return config, nil
}

// Credentials are a user and a password, a token with no user, or a NATS .creds file.
type Credentials struct {
	User, Secret string
	NKeyFile     string
}

// ReadCredentials reads a file whose one line is USER:PASSWORD or a token.
func ReadCredentials(name string) (Credentials, error) {
	const advice = "a credentials file has one line, USER:PASSWORD or a token"
	file, err := os.Open(name)
	if err != nil {
		// What was given in place of a name may be the secret itself.
		return Credentials{}, bad("the credentials file cannot be opened (%w): %s", errors.Unwrap(err), advice)
	}
	defer file.Close()
	lines, err := textfile.Lines(name, file)
	if err != nil {
		return Credentials{}, bad("%w", err)
	}
	if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "BEGIN NATS USER JWT") }) {
		return Credentials{NKeyFile: name}, nil
	}
	lines = slices.DeleteFunc(lines, func(line string) bool {
		line = strings.TrimSpace(line)
		return line == "" || line[0] == '#'
	})
	if len(lines) != 1 {
		return Credentials{}, bad("%s has %d lines of text: %s", name, len(lines), advice)
	}
	user, secret, both := strings.Cut(strings.TrimSpace(lines[0]), ":")
	if !both {
		user, secret = "", user
	}
	if secret == "" {
		return Credentials{}, bad("%s has an empty password: %s", name, advice)
	}
	return Credentials{User: user, Secret: secret}, nil
}

// A Listen is an address to listen on, with the files of its certificate if it has one.
type Listen struct{ Address, Cert, Key string }

// IsLoopback reports whether a host, which may have a port, is this machine by definition.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// Open listens. The TLS settings are nil if there is no certificate.
func (l Listen) Open() (_ net.Listener, config *tls.Config, err error) {
	if l.Cert+l.Key != "" {
		pair, err := tls.LoadX509KeyPair(l.Cert, l.Key)
		if err != nil {
			return nil, nil, bad("%w: give --tls-cert and --tls-key a PEM certificate and its key", err)
		}
		config = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	listener, err := net.Listen("tcp", l.Address)
	if err != nil {
		return nil, nil, bad("%w: give a HOST:PORT that is free, or port 0 for any", err)
	}
	return listener, config, nil
}

// IsUntrusted reports whether a connection failed on the server's certificate.
func IsUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}
