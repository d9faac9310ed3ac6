package engine_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/storage/internal/engine"
	"github.com/fsrace/fsrace/storage/internal/storagetest"
	"github.com/fsrace/fsrace/storage/outage"
)

// These tests are of the package db. They are here since only this one can let an engine connect to others.

const password = "secret"

// serveIfNode does not return in a process that a node has started.
func serveIfNode() {
	if len(os.Args) != 4 || os.Args[1] != "node" {
		return
	}
	users := engine.Passwords{Writer: password, Reader: password, Worker: password}
	server, err := engine.ServeInCluster(os.Args[2], os.Args[3], users)
	if err == nil {
		fmt.Fprintln(os.NewFile(3, "ready"))
		<-server.Ended
	}
	panic(err)
}

// A node is one engine, with ports that it keeps.
type node struct {
	dir          string
	native, http int
	process      *exec.Cmd
}

func (n *node) start(t *testing.T) {
	library, err := engine.Fetch(t.Context(), storagetest.Options(t, "").Cache, func(string) {})
	ready, theirs, pipeErr := os.Pipe()
	check(t, err, pipeErr)
	defer ready.Close()
	n.process = exec.Command("/proc/self/exe", "node", library, n.dir)
	n.process.ExtraFiles = []*os.File{theirs}
	n.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	check(t, n.process.Start(), theirs.Close())
	t.Cleanup(n.kill)
	_, err = io.ReadFull(ready, make([]byte, 1))
	check(t, err)
}

func (n *node) kill() {
	_ = n.process.Process.Kill() // it may have been killed before
	_ = n.process.Wait()
}

func (n *node) traces(t *testing.T) (count uint64) {
	conn, err := clickhouse.Open(&clickhouse.Options{
		Addr: []string{fmt.Sprint("127.0.0.1:", n.native)}, Auth: clickhouse.Auth{Username: "writer", Password: password},
	})
	check(t, err)
	defer conn.Close()
	check(t, conn.QueryRow(t.Context(), "SELECT count() FROM fsrace_shard.traces").Scan(&count))
	return count
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

const nodeSettings = `<clickhouse>
  <tcp_port>%d</tcp_port><http_port>%d</http_port>
  <remote_servers>
    <three><shard>%[3]s</shard><shard>%[4]s%[5]s</shard></three>
    <kept><shard><internal_replication>true</internal_replication>%[4]s%[5]s</shard></kept>
  </remote_servers>
  <users>
    <writer><grants>
      <query>GRANT ALL ON fsrace.*</query><query>GRANT ALL ON fsrace_shard.*</query><query>GRANT REMOTE ON *.*</query>
      <query>GRANT SELECT ON system.parts</query><query>GRANT SELECT ON system.detached_parts</query>
      <query>GRANT SELECT ON system.clusters</query><query>GRANT TABLE ENGINE ON Distributed</query>
      <query>GRANT TABLE ENGINE ON MergeTree</query><query>GRANT TABLE ENGINE ON ReplacingMergeTree</query>
      <query>GRANT TABLE ENGINE ON SummingMergeTree</query>
      <!-- Only the embedded engine's writes are inspected. -->
      <query>GRANT SELECT ON system.events</query>
    </grants></writer>
    <reader><grants replace="replace">
      <query>GRANT SELECT ON fsrace.*</query><query>GRANT SELECT ON fsrace_shard.traces</query>
    </grants></reader>
    <worker><grants replace="replace">
      <query>GRANT INSERT ON fsrace.*</query><query>GRANT INSERT ON fsrace_shard.traces</query>
    </grants></worker>
  </users>
</clickhouse>`

// startCluster makes the cluster "three". Its first node is a shard, and the other two are the replicas of another.
// The options are for a store on the first, and name no cluster.
func startCluster(t *testing.T) ([]*node, storage.Options) {
	var nodes []*node
	var replicas []any
	for range 3 {
		n := &node{dir: t.TempDir(), native: freePort(t), http: freePort(t)}
		nodes = append(nodes, n)
		replicas = append(replicas, fmt.Sprintf("<replica><host>127.0.0.1</host><port>%d</port>"+
			"<user>writer</user><password>%s</password></replica>", n.native, password))
	}
	for _, n := range nodes {
		settings := fmt.Appendf(nil, nodeSettings, append([]any{n.native, n.http}, replicas...)...)
		check(t, os.Mkdir(n.dir+"/config.d", 0o700), os.WriteFile(n.dir+"/config.d/cluster.xml", settings, 0o600))
		n.start(t)
	}
	o := storagetest.Options(t, t.TempDir())
	o.ClickHouse.URL = fmt.Sprint("http://127.0.0.1:", nodes[0].http)
	o.ClickHouse.Credentials = storagetest.Write(t, "writer:"+password)
	o.Reader = storagetest.Write(t, "reader:"+password)
	return nodes, o
}

func inCluster(o storage.Options, name string) storage.Options {
	o.Cluster = name
	return o
}

// storeRuns stores 40 runs from one on, each in a batch of its own, so that both shards get some.
func storeRuns(t *testing.T, store *storage.Store, first uint64) (runs []uint64) {
	for run := first; run < first+40; run++ {
		check(t, storagetest.StoreTrace(t, store, run, storagetest.Noise(1000), false))
		runs = append(runs, run)
	}
	return runs
}

func TestAClusterHoldsTheTraces(t *testing.T) {
	nodes, o := startCluster(t)
	before := storagetest.OpenWith(t, o)
	check(t, storagetest.StoreTrace(t, before, 0, storagetest.Noise(1000), false))

	store := storagetest.OpenWith(t, inCluster(o, "three"))
	runs := append(storeRuns(t, store, 1000), 0)
	first, second := nodes[0].traces(t), nodes[1].traces(t)
	if first == 0 || second == 0 || first+second != 40 || nodes[2].traces(t) != second {
		t.Errorf("the servers have %d, %d and %d traces", first, second, nodes[2].traces(t))
	}
	storagetest.ExpectTraces(t, before, 1000, runs...)
	expect(t, store, "SELECT count(), uniqExact(run_id) FROM records", "41000\t41")
	expect(t, store, "SELECT count() FROM records WHERE run_id = 1007 SETTINGS max_bytes_to_read = 100000", "1000")

	t.Run("a worker writes there", func(t *testing.T) {
		worker, err := storage.JoinDB(t.Context(),
			access.Service{URL: o.ClickHouse.URL, Credentials: storagetest.Write(t, "worker:"+password)})
		check(t, err)
		defer worker.Close()
		for range 20 {
			_, err = worker.PutTraces(t.Context(), storagetest.Campaign, db.Trace{Run: 1000, Records: storagetest.Noise(1)})
			check(t, err)
		}
		if n := nodes[0].traces(t) + nodes[1].traces(t); n != 60 {
			t.Errorf("the cluster has %d traces", n)
		}
		expect(t, store, "SELECT count() FROM records", "41000")
	})

	t.Run("a replica is away", func(t *testing.T) {
		nodes[1].kill()
		defer nodes[1].start(t)
		later := storagetest.OpenWith(t, o)
		storagetest.ExpectTraces(t, later, 1000, runs...)
		var err error
		for tries := 0; err == nil && tries < 40; tries++ {
			_, err = later.DB.PutTraces(t.Context(), storagetest.Campaign, db.Trace{Run: 1000, Records: storagetest.Noise(1)})
		}
		if !outage.Is(err) {
			t.Errorf("a write that one replica lacks gives %v", err)
		}
	})
}

func TestTheBudgetReachesIntoACluster(t *testing.T) {
	nodes, o := startCluster(t)
	store := storagetest.OpenWith(t, inCluster(o, "three"))
	for _, first := range []uint64{1024, 0, 2048} {
		storeRuns(t, store, first)
	}
	var rows db.Projection
	rows.Add(storagetest.Campaign, (&messages.Finding{Id: "a", Kind: "deadlock", Confirmed: true, RunId: 1024}).Event())
	check(t, store.DB.Project(t.Context(), &rows))
	bytes, err := store.DB.TableBytes(t.Context())
	if all := 120 * uint64(len(storagetest.Noise(1000).Bytes())); err != nil || bytes < all {
		t.Errorf("traces of %d bytes take %d: %v", all, bytes, err)
	}
	storagetest.EvictOldest(t, store)
	expect(t, store, "SELECT min(run_id), uniqExact(run_id) FROM records", "1024\t80")
	if a, b, c := nodes[0].traces(t), nodes[1].traces(t), nodes[2].traces(t); a+b != 80 || b != c {
		t.Errorf("the servers have %d, %d and %d traces", a, b, c)
	}
}

func TestAClustersFaultsAreNamed(t *testing.T) {
	nodes, o := startCluster(t)
	refuses := func(o storage.Options, phrases ...string) {
		t.Helper()
		_, err := storage.Open(t.Context(), o)
		expectError(t, err, phrases...)
	}
	last := fmt.Sprint("127.0.0.1:", nodes[2].native)
	refuses(inCluster(storagetest.Options(t, o.Dir), "three"), "give --clickhouse too")
	refuses(inCluster(o, "thre'e"), `no cluster "thre'e"`)
	refuses(inCluster(o, "kept"), "internal_replication")
	nodes[2].kill()
	refuses(inCluster(o, "three"), last, "it must run")
	nodes[2].start(t)

	storeRuns(t, storagetest.OpenWith(t, inCluster(o, "three")), 0)
	refuses(inCluster(o, "kept"), `are on the cluster "three"`)
	nodes[2].kill()
	columns, err := filepath.Glob(nodes[2].dir + "/data/data/fsrace_shard/traces/*_0/data.bin")
	check(t, err)
	for _, name := range columns {
		check(t, os.Truncate(name, 10))
	}
	nodes[2].start(t)
	refuses(o, "the table traces", "on "+last)

	o.Damaged = true
	rebuilt, err := storagetest.OpenWith(t, o).Rebuild(t.Context(), true)
	if err != nil || !strings.Contains(fmt.Sprint(rebuilt.Accepted), last) {
		t.Errorf("got %v, %v", rebuilt, err)
	}
	o.Damaged = false
	storagetest.OpenWith(t, o)
}
