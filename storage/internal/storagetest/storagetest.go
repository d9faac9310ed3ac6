// Package storagetest gives the tests of storage and its packages real servers, and the checks that they share.
package storagetest

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
)

// Campaign is the id of the campaign that tests store.
const Campaign = "0123456789ab"

// Main is the TestMain of a package whose tests open work folders.
func Main(m *testing.M) {
	signal.Ignore(syscall.SIGXFSZ) // see WithFilesUpTo
	storage.RunHelper()
	os.Exit(m.Run())
}

// Check ends the test if there is an error.
func Check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// ExpectError ends the test unless there is an error that has each phrase.
func ExpectError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v, want an error with %q", err, phrase)
		}
	}
}

// Eventually waits until a condition holds.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Write returns the name of a new file.
func Write(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

// Certificate returns the files of a certificate for 127.0.0.1 that signs itself, and of its key.
func Certificate(t *testing.T) (cert, key string) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	private, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	Check(t, err)
	write := func(kind string, data []byte) string {
		return Write(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data})))
	}
	return write("CERTIFICATE", issuer.Certificate().Raw), write("PRIVATE KEY", private)
}

// Noise returns a trace that does not compress, and is the same at each call.
func Noise(records int) trace.Trace {
	t := make(trace.Trace, records)
	_, _ = rand.NewChaCha8([32]byte{}).Read(t.Bytes())
	return t
}

// Reserved returns a small event that a test can tell from others.
func Reserved(limit uint64) *messages.Event {
	return &messages.Event{Change: &messages.Event_RunsReserved{RunsReserved: &messages.RunsReserved{Limit: limit}}}
}
