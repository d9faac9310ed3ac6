package embedded_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/storage"
)

func TestAServerProcessThatCannotStartEndsWithItsClient(t *testing.T) {
	dir := t.TempDir()
	open(t, dir).Close()
	// Nobody ever writes to this pipe, so the server process hangs as it reads it.
	secret := filepath.Join(dir, "store", "credentials", "writer")
	check(t, os.Remove(secret), unix.Mkfifo(secret, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := storage.Open(ctx, options(t, dir))
		ended <- err
	}()
	eventually(t, "the server process runs", func() bool { return serverRuns(dir) })
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) || serverRuns(dir) {
		t.Errorf("got %v, and a server process is left: %v", err, serverRuns(dir))
	}
}

func TestClientsShareOneServerProcessWhichEndsWithTheLast(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	pid := serverPID(t, dir)
	second := open(t, dir)
	first.Close()
	if second.Lost() || serverPID(t, dir) != pid {
		t.Error("the server process has not outlived the client that started it")
	}
	second.Close()
	if serverRuns(dir) {
		t.Error("the server process has outlived its last client")
	}
}
