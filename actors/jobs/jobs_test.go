package jobs_test

import (
	"cmp"
	"encoding/gob"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/vmhost"
)

func TestMain(m *testing.M) { actortest.Main(m) }

// notes keeps those of jobs that run one at a time.
type notes struct{ strings.Builder }

func (*notes) Update(string)      {}
func (n *notes) Note(line string) { n.WriteString(line + "\n") }

func newEnv(t *testing.T) *jobs.Env {
	return &jobs.Env{Workdir: filepath.Join(t.TempDir(), "work"), Cache: actortest.Cache(), Progress: &notes{}}
}

func write(t *testing.T, name, text string) string {
	actortest.Check(t, os.MkdirAll(filepath.Dir(name), 0o700))
	actortest.Check(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func expectBadInput(t *testing.T, err error, want string) {
	t.Helper()
	if !jobs.IsBadInput(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want bad input with %q", err, want)
	}
}

// A folder is a work folder with one campaign, whose guest is in no cache.
type folder struct {
	*jobs.Env
	store    *storage.Store // keeps the servers running from one job to the next
	campaign *messages.Campaign
}

func TestJobsOnAWorkFolder(t *testing.T) {
	env, campaign := newEnv(t), actortest.NewCampaign()
	campaign.Profile = vmhost.DefaultProfile
	f := folder{env, actortest.OwnStore(t, env.Workdir), campaign}
	actortest.Start(t, f.store.Bus, campaign, actortest.Crash("crash"),
		actortest.Race("race", 1, true).AsFinding(), actortest.Race("predicted", 1, false).AsFinding())
	f.keepSites(t)

	t.Run("baseline", f.testBaseline) // which reads only the kinds that have an oracle
	actortest.Record(t, f.store.Bus, campaign.Id, messages.LedgerJournal, actortest.Leak("leak").Event())
	t.Run("import", f.testImport)
	t.Run("export", f.testExport)
	t.Run("export refuses", f.testExportRefuses)
	t.Run("retry", f.testRetry)
	t.Run("query", f.testQuery)
}

// keepSites gives the work folder its copy of the site table, as a campaign does.
func (f folder) keepSites(t *testing.T) {
	var packed strings.Builder
	w := actortest.Must(zstd.NewWriter(&packed))
	actortest.Check(t, errors.Join(gob.NewEncoder(w).Encode(actortest.Sites()), w.Close()))
	write(t, filepath.Join(storage.KeptDir(f.Workdir), "guests", f.campaign.Kernel, "sites"), packed.String())
}

func (f folder) export(t *testing.T, o jobs.ExportOptions) (map[string]string, error) {
	files := map[string]string{}
	err := f.Export(t.Context(), o, func(name, text string) error {
		files[name] = text
		return nil
	})
	return files, err
}

func (f folder) testImport(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "good.prog"), `1: mkdir("imported", 0755)`)
	write(t, filepath.Join(dir, ".git", "hidden.prog"), `1: mkdir("hidden", 0755)`)
	write(t, filepath.Join(dir, "bad.prog"), "1: mkdir(\"half\", 0755)\n1: nonsense(")
	for _, want := range []string{"of which 1 new", "of which 0 new"} {
		_, err := f.Import(t.Context(), []string{dir})
		expectBadInput(t, err, "bad.prog:2")
		if said := f.Progress.(*notes).String(); !strings.HasSuffix(said, want+"\n") {
			t.Errorf("it says: %s", said)
		}
	}
	files := actortest.Must(f.export(t, jobs.ExportOptions{Format: jobs.ProgramFormat}))
	if got := slices.Collect(maps.Values(files)); len(got) != 1 || !strings.Contains(got[0], `mkdir("imported"`) {
		t.Errorf("the seeds are %q", got)
	}
}

func (f folder) testExport(t *testing.T) {
	for _, c := range []struct{ format, id, name, want string }{
		{jobs.ProgramFormat, "predicted", "", "# data race in get / set\n# Linux 6.12.0, FSTYP=ext4\n"},
		{jobs.SyzFormat, "crash", "", "mkdir"},
		{jobs.CFormat, "crash", "crash.c", "BUG in trip"},
		{jobs.CFormat, "leak", "leak.c", "leak in forget"},
		{jobs.RaceFormat, "cr", "crash.race", "BUG in trip"},
		{jobs.RaceFormat, "race", "race.race", "inode.i_size"},
	} {
		files, err := f.export(t, jobs.ExportOptions{Format: c.format, ID: c.id})
		if err != nil || len(files) != 1 {
			t.Errorf("%s as %s gives %d files: %v", c.id, c.format, len(files), err)
		}
		for name, text := range files {
			if name != cmp.Or(c.name, name) || !strings.Contains(text, c.want) {
				t.Errorf("%s as %s gives %s:\n%s", c.id, c.format, name, text)
			}
		}
	}
	files := actortest.Must(f.export(t, jobs.ExportOptions{Format: jobs.CFormat, AsFound: true}))
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, []string{"crash.c", "leak.c", "race.c"}) {
		t.Errorf("every group gives %v", got)
	}
}

func (f folder) testExportRefuses(t *testing.T) {
	for want, o := range map[string]jobs.ExportOptions{
		"only predicted":       {Format: jobs.RaceFormat, ID: "predicted"},
		"use a newer one":      {Format: jobs.RaceFormat, ID: "leak"},
		"is for data races":    {Format: jobs.KCSANFormat, ID: "crash"},
		"no such finding":      {Format: jobs.RaceFormat, ID: "none"},
		`no campaign on "xfs"`: {Format: jobs.ProgramFormat, FS: "xfs"},
	} {
		_, err := f.export(t, o)
		expectBadInput(t, err, want)
	}
}

func (f folder) testRetry(t *testing.T) {
	b, id := f.store.Bus, f.campaign.Id
	kept := actortest.Must(proto.Marshal(&messages.RunRequested{RunId: 1}))
	for _, aside := range []*messages.SetAside{
		{RunId: 1, Message: kept}, {RunId: 1, Message: kept}, {RunId: 2}, {RunId: 3, Message: kept},
	} {
		aside.Subject = messages.Requested.In(id)
		event := &messages.Event{Change: &messages.Event_SetAside{SetAside: aside}}
		actortest.Record(t, b, id, messages.AsideJournal, event)
	}
	got := actortest.Must(f.Retry(t.Context(), []uint64{1, 2}))
	if len(got) != 2 || got[0] != (jobs.Retried{Campaign: id, Run: 1}) || !errors.Is(got[1].Refusal, bus.ErrNoRetry) {
		t.Errorf("got %v", got)
	}
	open := actortest.Must(queues.Open(t.Context(), b, id, queues.Executor))
	request := actortest.Take(t, open[queues.Executor], &messages.RunRequested{})
	if request.RunId != 1 || !open.Drained(t.Context(), queues.Executor) {
		t.Errorf("the queue has %v, or more", request)
	}
}

func (f folder) testBaseline(t *testing.T) {
	textOf := func(older string) string {
		var text strings.Builder
		actortest.Check(t, actortest.Must(f.Baseline(t.Context(), older, "ext4")).Write(&text))
		return text.String()
	}
	first := textOf("")
	for _, want := range []string{"inode.i_size", "BUG in trip", "build " + f.campaign.Kernel} {
		if !strings.Contains(first, want) {
			t.Errorf("it lacks %q:\n%s", want, first)
		}
	}
	if second := textOf(write(t, filepath.Join(t.TempDir(), "baseline"), first)); second != first {
		t.Errorf("over an older one that says the same, it is:\n%s", second)
	}
}

func (f folder) testQuery(t *testing.T) {
	var out strings.Builder
	actortest.Check(t, f.Query(t.Context(), &out, "SELECT id FROM findings ORDER BY id", "TSV"))
	if got := out.String(); got != "crash\nleak\npredicted\nrace\n" {
		t.Errorf("got %q", got)
	}
	expectBadInput(t, f.Query(t.Context(), &out, "SELECT nonsense", "TSV"), "nonsense")
}
