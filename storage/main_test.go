package storage_test

import (
	"testing"

	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestMain(m *testing.M) {
	openIfAsked()
	storagetest.Main(m)
}

const campaign = storagetest.Campaign

var (
	asWriter      = storagetest.AsWriter
	check         = storagetest.Check
	client        = storagetest.Client
	eventually    = storagetest.Eventually
	expect        = storagetest.Expect
	expectError   = storagetest.ExpectError
	expectTraces  = storagetest.ExpectTraces
	join          = storagetest.Join
	storeTrace    = storagetest.StoreTrace
	noise         = storagetest.Noise
	open          = storagetest.Open
	openWith      = storagetest.OpenWith
	options       = storagetest.Options
	reserved      = storagetest.Reserved
	serverPID     = storagetest.ServerPID
	serverRuns    = storagetest.ServerRuns
	withFilesUpTo = storagetest.WithFilesUpTo
	write         = storagetest.Write
)
