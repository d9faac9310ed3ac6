package storage_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestAListenerAsksForItsTokenAndCanHaveTLS(t *testing.T) {
	cert, key := storagetest.Certificate(t)
	listen := access.Listen{Address: "127.0.0.1:0", Cert: cert, Key: key}
	roles, err := open(t, t.TempDir()).ListenNATS(t.Context(), listen)
	check(t, err)
	nats := roles.Owner
	token, err := os.ReadFile(nats.Credentials)
	check(t, err)

	fromWindows := write(t, "\ufeff# from Windows\r\n\r\n\t"+strings.TrimSpace(string(token))+" \r\n")
	const wrong = "an-unlikely-secret"
	for want, service := range map[string]access.Service{
		"":                   {URL: nats.URL, CA: cert, Credentials: fromWindows},
		"--tls-ca":           {URL: nats.URL, Credentials: nats.Credentials},
		"refuses us":         {URL: nats.URL, CA: cert, Credentials: write(t, wrong)},
		"with its token":     {URL: nats.URL, CA: cert, Credentials: write(t, "worker:"+string(token))},
		"not enough":         {URL: nats.URL, CA: cert, Credentials: roles.Consumer.Credentials},
		"--nats-credentials": {URL: nats.URL, CA: cert},
		"process list":       {URL: strings.Replace(nats.URL, "//", "//"+wrong+"@", 1)},
		"cannot be opened":   {URL: nats.URL, Credentials: wrong},
		"has 2 lines":        {URL: nats.URL, Credentials: write(t, wrong+"\n"+wrong)},
	} {
		b, err := storage.Join(t.Context(), service, bus.WorkerRole)
		if err == nil {
			b.Close()
		}
		if want == "" {
			check(t, err)
			continue
		}
		expectError(t, err, want)
		if !errors.Is(err, access.ErrBad) || strings.Contains(err.Error(), wrong) {
			t.Errorf("%v is not about the settings, or repeats the secret", err)
		}
	}
}
