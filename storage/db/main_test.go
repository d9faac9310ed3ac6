package db_test

import (
	"testing"

	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestMain(m *testing.M) { storagetest.Main(m) }

const campaign = storagetest.Campaign

var (
	asWriter      = storagetest.AsWriter
	check         = storagetest.Check
	expect        = storagetest.Expect
	expectError   = storagetest.ExpectError
	expectTraces  = storagetest.ExpectTraces
	storeTrace    = storagetest.StoreTrace
	noise         = storagetest.Noise
	open          = storagetest.Open
	openWith      = storagetest.OpenWith
	options       = storagetest.Options
	withFilesUpTo = storagetest.WithFilesUpTo
)
