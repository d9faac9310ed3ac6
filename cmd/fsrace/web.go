package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/cmd/fsrace/internal/web"
	"github.com/fsrace/fsrace/storage"
)

func (a *app) webCommand() *cobra.Command {
	var door storage.Door
	var credentials string
	command := &cobra.Command{
		Use:   "web",
		Short: "Serve the dashboard, and Prometheus metrics at /metrics",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			site := web.Site{Suppressions: a.readSuppressions, Replay: func(race string) string { return a.commandLine("replay", race) }}
			if _, err := a.readSuppressions(); err != nil {
				return err
			}
			var err error
			if site.Credentials, err = visitorCredentials(credentials, door); err != nil {
				return err
			}
			return a.withStoreUntilStopped(command.Context(), false, func(ctx context.Context, store *storage.Store) error {
				site.Store = store
				return a.serveSite(ctx, site, door)
			})
		},
	}
	doorFlags(command, &door, "127.0.0.1:8080", "the `HOST:PORT` to serve at; any but loopback needs --credentials")
	command.Flags().StringVar(&credentials, "credentials", "",
		"a `file` with the USER:PASSWORD that visitors must give (default: only your own user may visit)")
	return command
}

func visitorCredentials(file string, door storage.Door) (credentials storage.Credentials, err error) {
	if file == "" && !storage.IsLoopback(door.Address) {
		return credentials, badInput{fmt.Errorf("%q is no HOST:PORT on loopback, so give --credentials a file with USER:PASSWORD for visitors", door.Address)}
	}
	if file == "" {
		return credentials, nil
	}
	if credentials, err = storage.ReadCredentials(file); err == nil && credentials.User == "" {
		err = badInput{errors.New("the file of --credentials names no user: write USER:PASSWORD")}
	}
	return credentials, err
}

func (a *app) serveSite(ctx context.Context, site web.Site, door storage.Door) error {
	listener, secure, err := door.Open()
	if err != nil {
		return err
	}
	scheme := "http"
	if secure != nil {
		scheme, listener = "https", tls.NewListener(listener, secure)
	}
	if err := a.refreshViews(ctx, site.Store); err != nil {
		return errors.Join(err, listener.Close())
	}
	a.warnIfInTheClear(door)
	fmt.Printf("%s://%v/\n", scheme, listener.Addr())
	go a.keepViewsFresh(ctx, site.Store)
	return site.Serve(ctx, listener)
}
