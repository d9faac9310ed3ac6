// Consumer prints each race that fsrace confirms, and resumes where it stopped.
//
//	go run ./examples/consumer -nats nats://127.0.0.1:4222 -credentials fsrace-work/store/credentials/consumer
//
// It needs only nats.go and the generated types, so it can be copied into any module.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

func main() {
	url := flag.String("nats", nats.DefaultURL, "the `URL` that fsrace listen or fsrace serve prints")
	credentials := flag.String("credentials", "fsrace-work/store/credentials/consumer", "the `file` with USER:PASSWORD")
	place := flag.String("place", "consumer.place", "the `file` in which this consumer remembers its last event")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *url, *credentials, *place)
	interrupted := ctx.Err() != nil
	stop()
	if !interrupted {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url, credentialsFile, placeFile string) error {
	credentials, err := os.ReadFile(credentialsFile)
	if err != nil {
		return err
	}
	user, password, _ := strings.Cut(strings.TrimSpace(string(credentials)), ":")
	conn, err := nats.Connect(url, nats.UserInfo(user, password), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	journals, err := js.Stream(ctx, "FSRACE_JOURNALS")
	if err != nil {
		return err
	}
	return follow(ctx, journals, placeFile)
}

func follow(ctx context.Context, journals jetstream.Stream, placeFile string) error {
	place, err := readPlace(placeFile)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		message, err := journals.GetMsg(ctx, place+1, jetstream.WithGetMsgSubject("fsrace.*.journal.ledger"))
		if err != nil {
			if !errors.Is(err, jetstream.ErrMsgNotFound) && ctx.Err() == nil {
				log.Print("waiting for NATS: ", err)
			}
			time.Sleep(time.Second)
			continue
		}
		if err := printRace(message.Data); err != nil {
			return err
		}
		// After the work and not before, so that a crash repeats an event and loses none.
		place = message.Sequence
		if err := writePlace(placeFile, place); err != nil {
			return err
		}
	}
	return nil
}

func printRace(data []byte) error {
	var event messages.Event
	if err := proto.Unmarshal(data, &event); err != nil {
		return err
	}
	if race := event.GetRaceConfirmed(); race != nil && race.HiddenBy == "" {
		fmt.Println(race.Id, race.Fs, race.Field, race.Lines)
	}
	return nil
}

func readPlace(name string) (uint64, error) {
	text, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
}

func writePlace(name string, place uint64) error {
	if err := os.WriteFile(name+".new", fmt.Appendln(nil, place), 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}
