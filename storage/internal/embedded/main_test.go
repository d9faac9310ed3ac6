package embedded_test

import (
	"testing"

	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestMain(m *testing.M) { storagetest.Main(m) }

var (
	check      = storagetest.Check
	eventually = storagetest.Eventually
	open       = storagetest.Open
	options    = storagetest.Options
	serverPID  = storagetest.ServerPID
	serverRuns = storagetest.ServerRuns
)
