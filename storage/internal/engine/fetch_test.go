package engine

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestALibraryWithAnotherHashIsRefused(t *testing.T) {
	err := writeVerified(filepath.Join(t.TempDir(), libraryName), strings.NewReader("something else"))
	if err == nil || !strings.Contains(err.Error(), "should be "+librarySHA256) {
		t.Errorf("got %v", err)
	}
}
