package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/storage"
)

// serverFlags name the servers that take the place of a work folder's own.
type serverFlags struct {
	nats, clickhouse storage.Service
	reader           string   // a file of credentials
	given            []string // as they were on the command line
}

type setting struct {
	flag, usage string
	value       *string
}

func (s setting) variable() string {
	return "FSRACE_" + strings.ToUpper(strings.ReplaceAll(s.flag, "-", "_"))
}

func (f *serverFlags) settings() []setting {
	return []setting{
		{"nats", "the `URL` of a NATS server, or several with commas, in place of the work folder's own", &f.nats.URL},
		{"nats-credentials", "a `file` with its token or USER:PASSWORD, or a .creds file", &f.nats.Credentials},
		{"clickhouse", "the HTTP `URL` of a ClickHouse server, in place of the work folder's own", &f.clickhouse.URL},
		{"clickhouse-credentials", "a `file` with USER:PASSWORD for it", &f.clickhouse.Credentials},
		{"clickhouse-reader", "a `file` with the USER:PASSWORD under which queries of yours run there", &f.reader},
		{"tls-ca", "a PEM `file` of certificates to trust for both", &f.nats.CA},
	}
}

func (f *serverFlags) add(root *cobra.Command) {
	for _, s := range f.settings() {
		root.PersistentFlags().StringVar(s.value, s.flag, "", s.usage+" (default: $"+s.variable()+")")
	}
}

// readEnvironment comes after parsing, since --help would print a flag's default.
func (f *serverFlags) readEnvironment() {
	for _, s := range f.settings() {
		if *s.value == "" {
			*s.value = os.Getenv(s.variable())
		} else {
			f.given = append(f.given, "--"+s.flag, *s.value)
		}
	}
	f.clickhouse.CA = f.nats.CA
}

func doorFlags(command *cobra.Command, door *storage.Door, address, usage string) {
	command.Flags().StringVar(&door.Address, "listen", address, usage)
	command.Flags().StringVar(&door.Cert, "tls-cert", "", "require TLS there, with the certificate in this PEM `file`")
	command.Flags().StringVar(&door.Key, "tls-key", "", "the PEM `file` of that certificate's key")
}

func (a *app) warnIfInTheClear(door storage.Door) {
	if !storage.IsLoopback(door.Address) && door.Cert == "" {
		a.progress.note("without --tls-cert and --tls-key, credentials and results cross the network in the clear")
	}
}
