package observed

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func entry(kind Kind, detail uint32, value int64, data string) []byte {
	log, _ := binary.Append(nil, binary.LittleEndian, Entry{kind, detail, value, uint64(len(data))})
	return append(append(log, data...), make([]byte, -len(data)&7)...)
}

func stat(mode uint32, size int64) string {
	bytes := make([]byte, StatSize)
	binary.LittleEndian.PutUint32(bytes[24:], mode)
	binary.LittleEndian.PutUint64(bytes[48:], uint64(size))
	return string(bytes)
}

var sound = slices.Concat(
	entry(Began, 0, 0, ""), entry(Written, 1, 4096, "data"), entry(Completed, 0, 0, ""), entry(Flushed, 0, 0, ""),
	entry(Shown, 0, 0, "abc"), entry(Returned, 0, 3, ""),
	entry(Surveyed, 7, 0, ""),
	entry(Path, 0, 0, "a"), entry(Stat, 0, 0, stat(unix.S_IFREG|0o644, 5000)), entry(Attribute, 0, 0, "user.a\x00v"),
	entry(Data, 0, 4094, "over"),
	entry(Path, 0, 0, "gone"), entry(Stat, 0, -int64(unix.ENOENT), stat(0o777, 1)))

func TestALogIsRead(t *testing.T) {
	log, err := Parse(sound)
	if err != nil {
		t.Fatal(err)
	}
	if call := log.Call(0); call.Result != 3 || string(call.Shown) != "abc" || !call.Precedes(log.Call(1)) {
		t.Errorf("the call is %+v", call)
	}
	if write, flush := log.Requests[0], log.Requests[1]; write.Completed > flush.Submitted || flush.Completed != Never {
		t.Errorf("the requests are %+v", log.Requests)
	}
	file, gone := log.Surveys[7].At("a"), log.Surveys[7].At("gone")
	if got := string(file.Contents.Read(4093, 4099)); got != "\x00over\x00" || file.Attributes["user.a"] != "v" {
		t.Errorf("the file has %q and %v", got, file.Attributes)
	}
	if gone.Mode != 0 || gone.Error != 0 {
		t.Errorf("a missing path is %+v", gone)
	}
}

func TestADamagedLogIsReadOrRefused(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(1, 0)), 0
	for range 5000 {
		log := slices.Clone(sound[:1+random.IntN(len(sound))])
		log[random.IntN(len(log))] = byte(random.Uint32())
		if _, err := Parse(log); errors.Is(err, ErrCorrupt) {
			refused++
		}
	}
	if refused == 0 {
		t.Error("none was refused")
	}
}
