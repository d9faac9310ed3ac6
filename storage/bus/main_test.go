package bus_test

import (
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

const campaign = storagetest.Campaign

var (
	check       = storagetest.Check
	client      = storagetest.Client
	expectError = storagetest.ExpectError
	join        = storagetest.Join
	noise       = storagetest.Noise
	reserved    = storagetest.Reserved
	write       = storagetest.Write
)
