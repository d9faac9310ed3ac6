package helper

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/storage/internal/access"
)

// An Account is one way into a work folder's servers.
type Account string

// NATS has a token, and the other two are ClickHouse's users.
const (
	NATS   Account = "nats"
	Writer Account = "writer"
	Reader Account = "reader"
)

// CredentialsFile names the file that holds an account's credentials.
func CredentialsFile(dir string, account Account) string {
	return folder(dir).path("credentials/" + string(account))
}

// secrets are kept from one start to the next, so that workers and clients can
// come back. One whose file has been deleted is made anew.
func (f folder) secrets() (map[Account]string, error) {
	secrets := map[Account]string{}
	for account, prefix := range map[Account]string{NATS: "", Writer: "writer:", Reader: "reader:"} {
		name := CredentialsFile(string(f), account)
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), renameio.WriteFile(name, []byte(prefix+rand.Text()+"\n"), 0o600)); err != nil {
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
