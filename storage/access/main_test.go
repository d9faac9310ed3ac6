package access_test

import (
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

var (
	check       = storagetest.Check
	expectError = storagetest.ExpectError
	write       = storagetest.Write
)
