package lease

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/fsrace/fsrace/messages"
)

const unreleased = "(devel)"

// Release is the version that Go gave this build.
func Release() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return unreleased
}

// version is the same for two builds of one commit. A build of anything else has a hash of its binary.
var version = sync.OnceValue(func() string {
	version := Release()
	if version != unreleased && !strings.HasSuffix(version, "+dirty") {
		return version
	}
	binary, _ := os.ReadFile("/proc/self/exe")
	sum := sha256.Sum256(binary)
	return fmt.Sprintf("%s, binary %x", version, sum[:6])
})

// NewProcess names one start of a coordinator or a worker.
func NewProcess() *messages.Process {
	host, _ := os.Hostname()
	return &messages.Process{
		Id: messages.ID(rand.Text()), Host: strings.ToValidUTF8(host, "?"),
		Pid: uint32(os.Getpid()), Version: version(),
	}
}
