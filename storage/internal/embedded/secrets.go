package embedded

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
)

// An Account is one way into a work folder's servers.
type Account string

// NATS is the owner's token, which gives all rights. The next two are users of NATS, and the last two ClickHouse's.
// A worker is one of both.
const (
	NATS     Account = "nats"
	Worker           = Account(bus.WorkerRole)
	Consumer         = Account(bus.ConsumerRole)
	Writer   Account = "writer"
	Reader   Account = "reader"
)

// CredentialsFile names the file that holds an account's credentials.
func CredentialsFile(dir string, account Account) string {
	return folder(dir).path("credentials/" + string(account))
}

// secrets are kept from one start to the next, so that workers and clients can
// come back. One whose file has been deleted is made anew.
func (f folder) secrets() (map[Account]string, error) {
	secrets := map[Account]string{}
	for _, account := range []Account{NATS, Worker, Consumer, Writer, Reader} {
		name := CredentialsFile(string(f), account)
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			if err := writeSecret(name, account); err != nil {
				return nil, err
			}
		}
		credentials, err := access.ReadCredentials(name)
		if err != nil {
			return nil, err
		}
		secrets[account] = credentials.Secret
	}
	return secrets, nil
}

func writeSecret(name string, account Account) error {
	line := rand.Text() + "\n"
	if account != NATS {
		line = string(account) + ":" + line
	}
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), renameio.WriteFile(name, []byte(line), 0o600))
}
