package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/storage"
)

// listenerJSON is a contract: add keys, and never change one.
type listenerJSON struct {
	Service     string `json:"service"`
	Address     string `json:"address"`
	Credentials string `json:"credentials"`
}

func (a *app) listenCommand() *cobra.Command {
	var door storage.Door
	var http, native string
	var asJSON bool
	command := &cobra.Command{
		Use:   "listen",
		Short: "Open the work folder's NATS and ClickHouse to other programs",
		Long: "Open the work folder's NATS and ClickHouse to other programs, until Ctrl-C: to workers,\n" +
			"to consumers of events, and to ClickHouse's own clients. Each line names a file of credentials.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.withStoreUntilStopped(command.Context(), true, func(ctx context.Context, store *storage.Store) error {
				rows, err := a.listen(ctx, store, door, http, native)
				if err != nil {
					return err
				}
				err = printRows(rows, asJSON, "SERVICE\tADDRESS\tCREDENTIALS", func(r listenerJSON) string { return r.Service + "\t" + r.Address + "\t" + r.Credentials })
				if err == nil {
					a.keepViewsFresh(ctx, store)
				}
				return err
			})
		},
	}
	doorFlags(command, &door, natsAddress, "the `HOST:PORT` for NATS, or none")
	command.Flags().StringVar(&http, "http", "127.0.0.1:8123", "the `HOST:PORT` for ClickHouse's HTTP protocol, on loopback")
	command.Flags().StringVar(&native, "native", "127.0.0.1:9000", "the `HOST:PORT` for its native protocol, on loopback")
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) listen(ctx context.Context, store *storage.Store, door storage.Door, http, native string) (rows []listenerJSON, err error) {
	sql, err := store.ListenSQL(ctx, http, native)
	if err != nil {
		return nil, err
	}
	if door.Address != noAddress {
		nats, err := a.listenForWorkers(ctx, store, door)
		if err != nil {
			return nil, err
		}
		rows = append(rows,
			listenerJSON{"nats-worker", nats.Worker.URL, nats.Worker.Credentials},
			listenerJSON{"nats-consumer", nats.Consumer.URL, nats.Consumer.Credentials},
			listenerJSON{"nats", nats.Owner.URL, nats.Owner.Credentials})
	}
	return append(rows,
		listenerJSON{"sql-http", "http://" + sql.HTTP, sql.Reader},
		listenerJSON{"sql-native", sql.Native, sql.Reader},
		listenerJSON{"sql-writer", "http://" + sql.HTTP, sql.Writer}), nil
}

// keepViewsFresh does until ctx ends what `fsrace sql` does before each query.
func (a *app) keepViewsFresh(ctx context.Context, store *storage.Store) {
	var last string
	for ctx.Err() == nil {
		err := a.refreshViews(ctx, store)
		if now := fmt.Sprint(err); err != nil && now != last && ctx.Err() == nil {
			a.progress.note("the views may lag: " + now)
		}
		select {
		case <-ctx.Done():
		case <-time.After(10 * time.Second):
			last = fmt.Sprint(err)
		}
	}
}

func (a *app) refreshViews(ctx context.Context, store *storage.Store) error {
	suppressions, err := a.readSuppressions()
	if err != nil {
		return err
	}
	return actors.RefreshViews(ctx, store, suppressions)
}
