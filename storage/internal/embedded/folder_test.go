package embedded

import (
	"errors"
	"math"
	"os"
	"testing"

	"github.com/fsrace/fsrace/storage/bus"
)

func TestSecretsAreKeptUnlessTheirFileIsDeleted(t *testing.T) {
	dir := t.TempDir()
	before, beforeErr := folder(dir).secrets()
	removeErr := os.Remove(CredentialsFile(dir, Worker))
	after, afterErr := folder(dir).secrets()
	if err := errors.Join(beforeErr, removeErr, afterErr); err != nil {
		t.Fatal(err)
	}
	for _, account := range []Account{NATS, Worker, Consumer, Writer, Reader} {
		changed := before[account] != after[account]
		if after[account] == "" || changed != (account == Worker) {
			t.Errorf("the secret of %s is empty, or has changed: %v", account, changed)
		}
	}
}

func TestAMarkIsWrittenInPlace(t *testing.T) {
	f := folder(t.TempDir())
	if mark := f.readMark(); mark != (bus.Mark{}) {
		t.Errorf("a new folder has the mark %v", mark)
	}
	for _, mark := range []bus.Mark{{Last: math.MaxUint64, Verdicts: 12345}, {Last: 2, Verdicts: 1}} {
		err := f.writeMark(mark)
		if got := f.readMark(); err != nil || got != mark {
			t.Errorf("%v is read as %v (%v)", mark, got, err)
		}
	}
}
