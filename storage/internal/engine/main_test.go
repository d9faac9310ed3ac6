package engine_test

import (
	"testing"

	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestMain(m *testing.M) {
	serveIfNode()
	storagetest.Main(m)
}

var (
	check       = storagetest.Check
	expect      = storagetest.Expect
	expectError = storagetest.ExpectError
	open        = storagetest.Open
	serverPID   = storagetest.ServerPID
)
