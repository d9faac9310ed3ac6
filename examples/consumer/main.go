// Consumer prints each race that fsrace confirms, and resumes where it stopped.
//
//	go run ./examples/consumer -nats nats://127.0.0.1:4222 -token fsrace-work/store/credentials/nats
//
// It needs only nats.go and the generated types, so it can be copied into any module.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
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
	token := flag.String("token", "fsrace-work/store/credentials/nats", "the `file` that holds its token")
	name := flag.String("name", "example", "the `name` under which the server remembers this consumer's place")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := follow(ctx, *url, *token, *name)
	interrupted := ctx.Err() != nil
	if stop(); !interrupted {
		log.Fatal(err)
	}
}

func follow(ctx context.Context, url, tokenFile, name string) error {
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return err
	}
	conn, err := nats.Connect(url, nats.Token(strings.TrimSpace(string(token))), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// With one event out at a time, they come in order even after a crash.
	consumer, err := js.CreateOrUpdateConsumer(ctx, "FSRACE_JOURNALS", jetstream.ConsumerConfig{
		Durable: name, FilterSubject: "fsrace.*.journal.ledger", MaxAckPending: 1, AckWait: 2 * time.Second,
	})
	if err != nil {
		return err
	}
	events, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer events.Stop()
	for {
		message, err := events.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		var event messages.Event
		if err := proto.Unmarshal(message.Data(), &event); err != nil {
			return err
		}
		if race := event.GetRaceConfirmed(); race != nil && race.HiddenBy == "" {
			fmt.Println(race.Id, race.Fs, race.Field, race.Lines)
		}
		// After the work and not before, so that a crash repeats an event and loses none.
		if err := message.DoubleAck(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
}
