package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/cmd/fsrace/internal/web"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
)

func (a *app) webCommand() *cobra.Command {
	var at access.Listen
	var credentials string
	command := &cobra.Command{
		Use:   "web",
		Short: "Serve the dashboard, and Prometheus metrics at /metrics",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			site := web.Site{
				Suppressions: a.ReadSuppressions, Replay: func(id string) string { return a.commandLine("replay", id) },
				Sites: a.SitesOf,
			}
			if _, err := a.ReadSuppressions(); err != nil {
				return err
			}
			var err error
			if site.Credentials, err = visitorCredentials(credentials, at); err != nil {
				return err
			}
			serve := func(ctx context.Context, store *storage.Store) error {
				site.Store = store
				return a.serveSite(ctx, site, at)
			}
			return a.UntilStopped(command.Context(), jobs.Create, serve)
		},
	}
	listenFlags(command.Flags(), &at, "127.0.0.1:8080",
		"the `HOST:PORT` to serve at; any but loopback needs --credentials")
	command.Flags().StringVar(&credentials, "credentials", "",
		"a `file` with the USER:PASSWORD that visitors must give (default: only your own user may visit)")
	return command
}

func visitorCredentials(file string, at access.Listen) (credentials access.Credentials, err error) {
	if file == "" && !access.IsLoopback(at.Address) {
		return credentials, jobs.BadInputf(
			"%q is no HOST:PORT on loopback, so give --credentials a file with USER:PASSWORD for visitors", at.Address)
	}
	if file == "" {
		return credentials, nil
	}
	if credentials, err = access.ReadCredentials(file); err == nil && credentials.User == "" {
		err = jobs.BadInputf("the file of --credentials names no user: write USER:PASSWORD")
	}
	return credentials, err
}

func (a *app) serveSite(ctx context.Context, site web.Site, at access.Listen) error {
	listener, secure, err := at.Open()
	if err != nil {
		return err
	}
	scheme := "http"
	if secure != nil {
		scheme, listener = "https", tls.NewListener(listener, secure)
	}
	if err := a.RefreshViews(ctx, site.Store); err != nil {
		return errors.Join(err, listener.Close())
	}
	a.WarnIfInTheClear(at)
	fmt.Fprintf(a, "%s://%v/\n", scheme, listener.Addr())
	go a.KeepViewsFresh(ctx, site.Store)
	return site.Serve(ctx, listener)
}
