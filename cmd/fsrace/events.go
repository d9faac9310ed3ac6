package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// eventJSON is a contract: add keys, and never change one.
type eventJSON struct {
	Seq      uint64          `json:"seq"`
	Time     time.Time       `json:"time"`
	Campaign string          `json:"campaign"`
	Subject  string          `json:"subject"`
	Type     string          `json:"type"`
	Event    json.RawMessage `json:"event"`
}

type eventFlags struct {
	from           uint64
	follow, asJSON bool
}

func (a *app) eventsCommand() *cobra.Command {
	var f eventFlags
	command := &cobra.Command{
		Use:   "events",
		Short: "Print the journals' events: seeds, coverage, races, crashes and verdicts",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if a.servers.nats.URL == "" {
				return a.withStoreUntilStopped(ctx, false, func(ctx context.Context, store *storage.Store) error { return f.print(ctx, store.Bus) })
			}
			bus, err := storage.Join(ctx, a.servers.nats, storage.ConsumerRole)
			if err != nil {
				return err
			}
			defer bus.Close()
			if err := f.print(ctx, bus); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	command.Flags().BoolVarP(&f.follow, "follow", "f", false, "wait for more, until Ctrl-C")
	command.Flags().Uint64Var(&f.from, "from", 1, "start at the event with this `SEQ`, the first number of each line")
	jsonFlag(command, &f.asJSON)
	return command
}

func (f eventFlags) print(ctx context.Context, bus *storage.Bus) (err error) {
	last := uint64(math.MaxUint64)
	if !f.follow {
		if last, err = bus.LastSequence(ctx); err != nil {
			return err
		}
	}
	return bus.Entries(ctx, f.from, last, func(e storage.Entry) error {
		campaign, _ := messages.SplitSubject(e.Subject)
		if !f.asJSON {
			_, err := fmt.Println(e.Sequence, e.Time.AsTime().Format(time.RFC3339), campaign, e.Kind(), strings.Map(printable, e.Summary()))
			return err
		}
		event, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(e.Event)
		if err != nil {
			return err
		}
		return printJSON(os.Stdout, []eventJSON{{e.Sequence, e.Time.AsTime(), campaign, e.Subject, e.Kind(), event}})
	})
}

// printable keeps an event on one line, and a guest's text from steering a terminal.
func printable(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}
