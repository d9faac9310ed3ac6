package main

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/vmhost"
)

const defaultWorkdir = "fsrace-work"

// app is what every command has.
type app struct {
	jobs.Env
	progress *progress
	asJSON   bool
	servers  []string // the flags that name servers, as they were on the command line
	started  bool     // the command line was understood
	status   int      // the exit status of a command that did its work
}

func newApp() *app {
	p := newProgress(os.Stderr)
	return &app{Env: jobs.Env{Progress: p}, progress: p}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "fsrace",
		Short: "Find crashes, use after free, deadlocks and data races in Linux file systems",
		Long: "Find crashes, use after free, deadlocks and data races in Linux file systems, and make\n" +
			"each one happen.\n\n" +
			"Kernel builds and the ClickHouse engine are cached in $FSRACE_CACHE, or else in\n" +
			"fsrace under your cache folder.",
		Example:           "  fsrace fuzz --fs ext4 --for 10m\n  fsrace races\n  fsrace show ID",
		Version:           lease.Release(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.start,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.Workdir, "workdir", defaultWorkdir, "the `folder` that holds campaigns and their findings")
	flags.StringVar(&a.Suppressions, "suppressions", "",
		"a `file` of races to hide (default: suppressions in the work folder, if it is there)")
	flags.StringVar(&a.Config, "config", "", "a TOML `file` that adds file systems or profiles")
	flags.StringVar(&a.Module, "module", "",
		"the `folder` of a file system from outside the tree, with its Kbuild and its fsrace.toml")
	for _, s := range a.serverFlags() {
		flags.StringVar(s.value, s.name, "", s.usage+" (default: $"+s.variable()+")")
	}
	root.AddCommand(
		a.doctorCommand(), a.buildCommand(), a.profilesCommand(),
		a.fuzzCommand(), a.runCommand(), a.execCommand(), a.xfstestsCommand(), a.checkCommand(), a.replayCommand(),
		a.racesCommand(), a.showCommand(), a.triageCommand(), a.webCommand(), a.sqlCommand(), a.coverageCommand(),
		a.importCommand(), a.exportCommand(), a.eventsCommand(),
		a.serveCommand(), a.workerCommand(), a.listenCommand(),
		a.recheckCommand(), a.rebuildCommand(), a.retryCommand(), a.benchCommand())
	return root
}

// start reads the environment only after parsing, since --help would print a flag's default.
func (a *app) start(command *cobra.Command, _ []string) (err error) {
	if err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
		return err
	}
	a.started = true
	for _, s := range a.serverFlags() {
		if *s.value == "" {
			*s.value = os.Getenv(s.variable())
		} else {
			a.servers = append(a.servers, "--"+s.name, *s.value)
		}
	}
	a.ClickHouse.CA = a.NATS.CA
	a.Cache, err = vmhost.DefaultCache()
	return err
}

type serverFlag struct {
	name, usage string
	value       *string
}

func (s serverFlag) variable() string {
	return "FSRACE_" + strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))
}

func (a *app) serverFlags() []serverFlag {
	return []serverFlag{
		{"nats", "the `URL` of a NATS server, or several with commas, in place of the work folder's own", &a.NATS.URL},
		{"nats-credentials", "a `file` with its token or USER:PASSWORD, or a .creds file", &a.NATS.Credentials},
		{"clickhouse", "the HTTP `URL` of a ClickHouse server, in place of the work folder's own", &a.ClickHouse.URL},
		{"clickhouse-credentials", "a `file` with USER:PASSWORD for it", &a.ClickHouse.Credentials},
		{"clickhouse-reader", "a `file` with the USER:PASSWORD under which queries of yours run there", &a.Reader},
		{"clickhouse-cluster", "the `name` of a cluster of that server's, which is to hold the traces", &a.Cluster},
		{"tls-ca", "a PEM `file` of certificates to trust for both", &a.NATS.CA},
	}
}

// commandLine writes a command on this work folder, for the user to paste into a shell.
func (a *app) commandLine(words ...string) string {
	words = append([]string{"fsrace"}, words...)
	if a.Workdir != defaultWorkdir {
		words = append(words, "--workdir", a.Workdir)
	}
	if a.Suppressions != "" {
		words = append(words, "--suppressions", a.Suppressions)
	}
	if a.Profile != "" {
		words = append(words, "--profile", a.Profile)
	}
	if a.Config != "" {
		words = append(words, "--config", a.Config)
	}
	if a.Module != "" {
		words = append(words, "--module", a.Module)
	}
	return vmhost.Quote(append(words, a.servers...)...)
}

// weigh adds one finding to the exit status: one that happens decides it, and then one that is not shown to be gone.
func (a *app) weigh(happens, gone bool) {
	if happens {
		a.status = exitFound
	} else if !gone {
		a.status = cmp.Or(a.status, exitInconclusive)
	}
}
