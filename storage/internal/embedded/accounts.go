package embedded

import (
	"crypto/subtle"
	"errors"
	"slices"

	nats "github.com/nats-io/nats-server/v2/server"

	"github.com/fsrace/fsrace/storage/bus"
)

// logins admits the owner by a token, and workers and consumers by a password. NATS's own settings allow only one
// of the two kinds.
type logins struct {
	secrets map[Account]string
	server  *nats.Server
}

// Check implements nats.Authentication.
func (l *logins) Check(client nats.ClientAuthentication) bool {
	given := client.GetOpts()
	switch user := Account(given.Username); user {
	case "":
		return l.matches(NATS, given.Token)
	case Worker, Consumer:
		account, err := l.server.LookupAccount(given.Username)
		if err != nil || !l.matches(user, given.Password) {
			return false
		}
		client.RegisterUser(&nats.User{Username: given.Username, Account: account})
		return true
	default:
		return false
	}
}

func (l *logins) matches(account Account, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(l.secrets[account])) == 1
}

// addAccounts comes after the server has started, which enables JetStream for the global account only if it is alone.
func addAccounts(server *nats.Server) error {
	owner := server.GlobalAccount()
	workers, workersErr := server.RegisterAccount(string(Worker))
	consumers, consumersErr := server.RegisterAccount(string(Consumer))
	if err := errors.Join(workersErr, consumersErr); err != nil {
		return err
	}
	return errors.Join(
		shareServices(owner, workers, slices.Concat(bus.Reads, bus.Pulls, bus.Results)),
		shareServices(owner, consumers, bus.Reads),
		shareStreams(owner, consumers, []string{bus.Watched}),
		shareStreams(workers, consumers, bus.Results)) // since NATS does not pass on what the owner got from them
}

// shareServices lets an importer publish into an account, and get the answers.
func shareServices(from, importer *nats.Account, subjects []string) (err error) {
	for _, subject := range subjects {
		err = errors.Join(err,
			from.AddServiceExportWithResponse(subject, nats.Streamed, []*nats.Account{importer}),
			importer.AddServiceImport(from, subject, subject))
	}
	return err
}

// shareStreams lets an importer subscribe to what is published in an account.
func shareStreams(from, importer *nats.Account, subjects []string) (err error) {
	for _, subject := range subjects {
		err = errors.Join(err,
			from.AddStreamExport(subject, []*nats.Account{importer}),
			importer.AddStreamImport(from, subject, ""))
	}
	return err
}
