package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

type eventRow struct {
	Seq      uint64          `json:"seq"`
	Time     time.Time       `json:"time"`
	Campaign string          `json:"campaign"`
	Subject  string          `json:"subject"`
	Type     string          `json:"type"`
	Event    json.RawMessage `json:"event"`
}

func (a *app) eventsCommand() *cobra.Command {
	var from uint64
	var follow bool
	command := &cobra.Command{
		Use:   "events",
		Short: "Print the journals' events: seeds, coverage, findings and verdicts",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.Events(command.Context(), from, follow, a.printEvent)
		},
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "wait for more, until Ctrl-C")
	command.Flags().Uint64Var(&from, "from", 1, "start at the event with this `SEQ`, the first number of each line")
	a.jsonFlag(command)
	return command
}

func (a *app) printEvent(e bus.Entry) error {
	campaign, _ := messages.SplitSubject(e.Subject)
	at := e.Time.AsTime()
	if !a.asJSON {
		_, err := fmt.Fprintln(a, e.Sequence, at.Format(time.RFC3339), campaign, e.Kind(), jobs.Printable(e.Summary()))
		return err
	}
	event, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(e.Event)
	if err != nil {
		return err
	}
	return printRows(a, []eventRow{{e.Sequence, at, campaign, e.Subject, e.Kind(), event}})
}
