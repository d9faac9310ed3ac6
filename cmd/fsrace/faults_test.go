package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
)

var (
	faults    = flag.Int("faults", 6, "how many faults TestFaultsLoseNothing causes")
	faultSeed = flag.Uint64("fault-seed", 1, "the seed of their order and their moments")
)

// A cluster is three NATS nodes, ClickHouse, a coordinator that moves between two
// hosts, and two workers. One of those stores its own traces, and the other is behind a link.
type cluster struct {
	t      *testing.T
	random *rand.Rand
	nats   access.Service
	fsrace []string // the command, with the flags for both servers

	nodes, workers        []*daemon
	database, coordinator *daemon
	hosts                 [][]string // the coordinator's command on each
	linkUp                time.Time  // when a cut link is to be mended
	witness               witness
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, random: rand.New(rand.NewPCG(*faultSeed, 0))}
	dir, there := t.TempDir(), farHost(t)
	file := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	sh(t, "cp", "../../deploy/make-secrets", "../../deploy/nats.conf", dir)
	sh(t, dir+"/make-secrets")
	c.nats.URL, c.nats.Credentials = fmt.Sprintf("%s:4221,%[1]s:4222,%[1]s:4223", nearAddress), dir+"/secrets/nats"
	for node := 1; node <= 3; node++ {
		c.nodes = append(c.nodes, start(t, "nats-node", file(fmt.Sprint(node, ".conf"), fmt.Sprintf(`
			include "nats.conf"
			server_name: n%d, listen: "%s:422%[1]d", http: "127.0.0.1:822%[1]d", jetstream { store_dir: "%[3]s/n%[1]d" }
			cluster { name: test, listen: "127.0.0.1:622%[1]d", routes: ["nats://127.0.0.1:6221", "nats://127.0.0.1:6222", "nats://127.0.0.1:6223"] }`,
			node, nearAddress, dir))))
	}
	c.database = start(t, "fsrace", "listen", "--listen", "none", "--workdir", filepath.Join(dir, "database"))
	storing := []string{"--store-traces", "--clickhouse", "http://127.0.0.1:8123", "--clickhouse-credentials",
		c.database.await(`sql-worker +\S+ +(\S+)`)}
	bus := []string{"--nats", c.nats.URL, "--nats-credentials", c.nats.Credentials}
	c.fsrace = slices.Concat([]string{"fsrace", "--clickhouse", "http://127.0.0.1:8123", "--clickhouse-credentials",
		c.database.await(`sql-writer +\S+ +(\S+)`)}, bus)
	eventually(t, "the nodes are a cluster", func() bool { return number(append(c.fsrace, "sql", "SELECT 1")...) == 1 })

	c.coordinator = start(t, slices.Concat(c.fsrace,
		[]string{"serve", "--fs", "tmpfs", "--seed", "1", "--workdir", filepath.Join(dir, "first")})...)
	campaign := c.coordinator.await(`campaign (\w+):`)
	c.hosts = [][]string{
		slices.Concat(bareHost(t), c.fsrace, []string{"serve", "--campaign", campaign, "--workdir",
			filepath.Join(dir, "second")}),
		c.coordinator.words,
	}
	c.witness.watch(t, c.nats, campaign)
	work := []string{"fsrace", "worker", "--vms=1", "--nats", c.nats.URL, "--nats-credentials", dir + "/secrets/worker"}
	c.workers = []*daemon{
		start(t, slices.Concat(bareHost(t), work, storing)...), start(t, slices.Concat(there, bareHost(t), work)...),
	}
	return c
}

// A witness notes what the bus has acknowledged, from queues of its own.
type witness struct {
	mutex     sync.Mutex
	runs      map[uint64]bool
	confirmed map[string]bool
	queues    []*bus.Queue
}

func (w *witness) watch(t *testing.T, nats access.Service, campaign string) {
	w.runs, w.confirmed = map[uint64]bool{}, map[string]bool{}
	joined := must(storage.Join(t.Context(), nats, bus.OwnerRole))
	t.Cleanup(joined.Close)
	for i, topic := range []messages.Topic{messages.Finished, messages.Analysed} {
		queue := must(joined.Queue(t.Context(), campaign, fmt.Sprint("witness", i), topic))
		w.queues = append(w.queues, queue)
		go func() {
			for t.Context().Err() == nil {
				deliveries, _ := queue.Take(100, time.Second)
				_ = deliveries.Handle(func() error { return w.note(topic, deliveries) })
				time.Sleep(50 * time.Millisecond)
			}
		}()
	}
}

func (w *witness) note(topic messages.Topic, deliveries bus.Deliveries) (err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for i := 0; err == nil && i < len(deliveries); i++ {
		analysed := &messages.RunAnalysed{Run: &messages.RunFinished{}}
		if topic == messages.Finished {
			err = deliveries[i].Decode(analysed.Run)
		} else {
			err = deliveries[i].Decode(analysed)
		}
		w.runs[analysed.Run.Request.RunId] = true
		for _, race := range analysed.Races {
			w.confirmed[race.Id] = w.confirmed[race.Id] || race.Confirmed
		}
	}
	return err
}

func (w *witness) count() int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(w.runs)
}

func (w *witness) hasSeenAll(ctx context.Context) bool {
	return !slices.ContainsFunc(w.queues, func(q *bus.Queue) bool {
		progress, err := q.Progress(ctx)
		return err != nil || progress.Backlog > 0
	})
}

func (c *cluster) pause(most time.Duration) { time.Sleep(time.Duration(c.random.Int64N(int64(most)))) }

func (c *cluster) bounce(d *daemon) {
	d.kill()
	c.pause(2 * time.Second)
	d.again()
}

func (c *cluster) killChild(of []*daemon, name string) {
	eventually(c.t, name+" runs", func() bool {
		c.revive()
		for pid, child := range childrenOf(of[c.random.IntN(len(of))].process.Pid) {
			if strings.HasPrefix(child, name) {
				return syscall.Kill(must(strconv.Atoi(pid)), syscall.SIGKILL) == nil
			}
		}
		return false
	})
}

func (c *cluster) faults() map[string]func() {
	return map[string]func(){
		"qemu":   func() { c.killChild(c.workers, "qemu") },
		"worker": func() { c.bounce(c.workers[c.random.IntN(len(c.workers))]) },
		"nats":   func() { c.bounce(c.nodes[c.random.IntN(len(c.nodes))]) },
		// The engine runs in the helper of the command that listens.
		"clickhouse": func() { c.killChild([]*daemon{c.database}, "exe"); c.bounce(c.database) },
		"coordinator": func() {
			c.coordinator.words, c.hosts = c.hosts[0], append(c.hosts[1:], c.hosts[c.random.IntN(2)])
			c.bounce(c.coordinator)
		},
		"link": func() {
			sh(c.t, "ip", "link", "set", nearLink, "down")
			c.linkUp = time.Now().Add(time.Second + time.Duration(c.random.Int64N(int64(14*time.Second))))
		},
	}
}

// revive does what systemd would for a command that could not reach its servers as it started.
func (c *cluster) revive() {
	if !c.linkUp.IsZero() && time.Now().After(c.linkUp) {
		c.linkUp = time.Time{}
		sh(c.t, "ip", "link", "set", nearLink, "up")
	}
	for _, d := range append([]*daemon{c.coordinator}, c.workers...) {
		if d.running() {
			continue
		}
		lines := strings.Split(strings.TrimSpace(d.output()), "\n")
		last := lines[len(lines)-1]
		if !strings.Contains(last, "cannot reach") && !strings.Contains(last, "cannot set up JetStream") {
			c.t.Fatalf("%v ended: %s", d.words, last)
		}
		d.again()
	}
}

// awaitRuns waits for more runs than were in flight, so all of the cluster works again.
func (c *cluster) awaitRuns() {
	const inFlight = 2 * 6
	before := c.witness.count()
	eventually(c.t, "runs go on", func() bool { c.revive(); return c.witness.count() > before+inFlight })
}

func TestFaultsLoseNothing(t *testing.T) {
	if !isolated(t) {
		return
	}
	c := newCluster(t)
	kinds := slices.Sorted(maps.Keys(c.faults()))
	began := time.Now()
	for i := range *faults {
		if i%len(kinds) == 0 {
			c.random.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
		}
		c.awaitRuns()
		c.pause(500 * time.Millisecond)
		t.Logf("%v, %d runs: fault %d hits %s", time.Since(began).Round(time.Second), c.witness.count(), i+1,
			kinds[i%len(kinds)])
		c.faults()[kinds[i%len(kinds)]]()
	}
	eventually(t, "the link is mended", func() bool { c.revive(); return c.linkUp.IsZero() })
	time.Sleep(7 * time.Second) // after which the runs that a fault has cut short are given out again
	c.awaitRuns()
	for _, worker := range c.workers {
		worker.stop()
	}
	c.coordinator.stop()
	eventually(t, "the witness has seen all", func() bool { return c.witness.hasSeenAll(t.Context()) })

	c.witness.mutex.Lock()
	defer c.witness.mutex.Unlock()
	stored := strings.Fields(sh(t, append(c.fsrace, "sql", "SELECT run_id FROM runs")...))
	for run := range c.witness.runs {
		if !slices.Contains(stored, fmt.Sprint(run)) {
			t.Errorf("run %d is lost", run)
		}
	}
	listed, projected := sh(t, append(c.fsrace, "races", "--all", "--json")...),
		sh(t, append(c.fsrace, "sql", "SELECT id, status FROM races")...)
	maps.DeleteFunc(c.witness.confirmed, func(_ string, confirmed bool) bool { return !confirmed })
	for race := range c.witness.confirmed {
		if !strings.Contains(listed, `"id":"`+race+`","fs":"tmpfs","status":"confirmed"`) ||
			!strings.Contains(projected, race+"\tconfirmed") {
			t.Errorf("race %s is lost", race)
		}
	}
	t.Logf("%d runs and %d collided races were acknowledged", len(c.witness.runs), len(c.witness.confirmed))
	if len(c.witness.confirmed) == 0 {
		t.Error("there was no finding to lose")
	}
	checkStore(t, c.fsrace...)
}

// checkStore looks for rows that are missing or stored twice, and events that were journalled twice.
func checkStore(t *testing.T, fsrace ...string) {
	for fault, query := range map[string]string{
		"runs are stored twice":  "SELECT count() - uniqExact(run_id) FROM run_log",
		"runs are corrupt":       "SELECT count() FROM runs WHERE outcome = 'corrupt'",
		"messages are set aside": "SELECT count() FROM set_aside",
		"traces differ from their runs": "SELECT count() FROM runs FULL JOIN (SELECT run_id, count() AS n, " +
			"max(seq) + 1 AS end FROM records GROUP BY run_id) AS t USING run_id WHERE n != records OR end != records",
		"accesses are counted more or less": "SELECT toInt64((SELECT sum(count) FROM site_stats) - sum(accesses)) " +
			"FROM runs WHERE purpose = 'explore' AND outcome = 'complete'",
	} {
		if n := sh(t, append(fsrace, "sql", query)...); n != "0" {
			t.Errorf("%s %s", n, fault)
		}
	}
	seen, covered := map[string]bool{}, 0
	for line := range strings.Lines(sh(t, append(fsrace, "events")...)) {
		var run, branches, aliases, orders int
		words := strings.SplitN(line, " ", 4)
		n, _ := fmt.Sscanf(words[3], "coverage_grew run %d: branch +%d, alias +%d, order +%d",
			&run, &branches, &aliases, &orders)
		if n >= 3 {
			covered += branches + aliases + orders
		} else if !strings.HasPrefix(words[3], "runs_reserved") && !strings.HasPrefix(words[3], "confirmation_tried") {
			continue
		}
		if seen[words[3]] {
			t.Errorf("journalled twice: %s", line)
		}
		seen[words[3]] = true
	}
	if rows := number(append(fsrace, "sql", "SELECT count() FROM coverage")...); rows != covered || rows == 0 {
		t.Errorf("the journal has %d elements of coverage, and the view %d", covered, rows)
	}
}
