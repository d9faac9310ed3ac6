package gateway_test

import (
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

var (
	check      = storagetest.Check
	eventually = storagetest.Eventually
)
