package main

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	nats "github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/storage/access"
)

func TestAWorkerOnAnotherHostJoinsAddsRunsAndLeaves(t *testing.T) {
	if !isolated(t) {
		return
	}
	dir, there := t.TempDir(), farHost(t)
	runs := func() int { return number("fsrace", "sql", "--workdir", dir, "SELECT count() FROM runs") }
	// An earlier use of the folder has made its credentials, and the worker comes before the coordinator.
	folder{t, dir}.open()
	url, credentials := "nats://"+nearAddress+":4222", dir+"/store/credentials/worker"
	join := []string{"fsrace", "worker", "--nats", url, "--nats-credentials", credentials}
	worker := start(t, slices.Concat(there, bareHost(t), join, []string{"--vms", "1"})...)
	worker.await("waiting for a service")
	serve := start(t, "fsrace", "serve", "--fs", "tmpfs", "--workdir", dir, "--listen", nearAddress+":4222")
	if printed := serve.await(`workers join with: (.*)`); printed != strings.Join(join, " ") {
		t.Errorf("workers are told to run %s", printed)
	}
	eventually(t, "the worker confirms a race", func() bool {
		return runs() >= 10 && number("fsrace", "sql", "--workdir", dir,
			"SELECT count() FROM races WHERE status = 'confirmed'") > 0
	})
	worker.stop()
	if left := must(folder{t, dir}.open().Bus.Workers(t.Context())); len(left) > 0 {
		t.Errorf("the roster still has %v", left)
	}
	serve.await("paused: no worker")
	serve.stop()

	token := must(access.ReadCredentials(credentials)).Secret
	if strings.Contains(serve.output()+worker.output()+sh(t, "fsrace", "events", "--json", "--workdir", dir), token) {
		t.Error("the token is in a log or an event")
	}
}

func TestAFullDiskPausesTheCampaign(t *testing.T) {
	if !isolated(t) {
		return
	}
	disk := must(os.MkdirTemp("", "fsrace-disk-"))
	sh(t, "mount", "-t", "tmpfs", "-o", "size=600m", "none", disk)
	t.Cleanup(func() { sh(t, "sh", "-c", `umount -l "$0"; rmdir "$0"`, disk) })
	dir := filepath.Join(disk, "work")
	count := func(query string) int { return number("fsrace", "sql", "--workdir", dir, query) }
	fuzz := start(t, "fsrace", "fuzz", "--fs", "tmpfs", "--vms", "1", "--workdir", dir)
	eventually(t, "runs are stored", func() bool { return count("SELECT count() FROM runs") > 5 })

	// To the last byte and at once, so that writes do fail.
	filler := must(os.Create(filepath.Join(disk, "filler")))
	for size := int64(512 << 20); size >= 4096; {
		if err := unix.Fallocate(int(filler.Fd()), 0, must(filler.Stat()).Size(), size); err != nil {
			size /= 2
		}
	}
	fuzz.await("paused: the disk that holds .* is full")
	fuzz.await("waiting for a service")
	if err := filler.Truncate(0); err != nil {
		t.Fatal(err)
	}
	fuzz.await("the disk has room again")
	before := count("SELECT count() FROM runs")
	eventually(t, "runs are stored again", func() bool { return count("SELECT count() FROM runs") > before+20 })
	fuzz.stop()
	checkStore(t, "fsrace", "--workdir", dir)
}

func TestTheDeploymentsServersCanReadTheirFiles(t *testing.T) {
	dir := t.TempDir()
	sh(t, "cp", "../../deploy/make-secrets", "../../deploy/nats.conf", dir)
	sh(t, filepath.Join(dir, "make-secrets"))
	read := func(name string) string {
		return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(dir, "secrets", name)))))
	}
	before := read("worker")
	sh(t, filepath.Join(dir, "make-secrets"))
	options := must(nats.ProcessConfigFile(filepath.Join(dir, "nats.conf")))
	if read("worker") != before || len(before) < 40 || len(options.Users) != 3 || !options.SyncAlways {
		t.Errorf("NATS reads %+v", options)
	}
	var users struct {
		Hash string `xml:"users>writer>password_sha256_hex"`
	}
	want := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimPrefix(read("writer"), "writer:"))))
	if err := xml.Unmarshal([]byte(read("users.xml")), &users); err != nil || users.Hash != want {
		t.Errorf("ClickHouse reads %v: %v", users, err)
	}
}
