package engine

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"time"

	"github.com/creack/pty"
	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

//go:embed config.xml
var config string

// The system picks the ports, and the console's first queries tell us which.
const opening = `SYSTEM START LISTEN TCP;
SYSTEM START LISTEN HTTP;
SELECT getServerPort('tcp_port'), getServerPort('http_port') INTO OUTFILE 'ports' TRUNCATE FORMAT TSV;
`

// An Endpoint says how to reach ClickHouse as its users "writer" and "reader".
type Endpoint struct {
	Native, HTTP                   string
	WriterPassword, ReaderPassword string
}

// A Server is clickhouse-local, running in this process with its listeners open. It is never
// stopped, which it could not be without a working directory. It ends with the process, and so loses
// nothing that it acknowledged.
type Server struct {
	Endpoint
	Ended    <-chan struct{}
	dir      string
	listed   []string // the parts that it had at its start
	terminal *os.File // the engine ends if this is closed
}

// Passwords are those of the engine's users.
type Passwords struct{ Writer, Reader, Worker string }

// Serve starts the engine on the data in dir, an absolute path. It takes over the
// process's working directory and standard input, so it needs a process of its own.
//
// The library has no server entry point, only its command line. In batch mode
// that aborts at a failed login or at stray bytes on a port. At an interactive
// prompt it does not, so it gets a terminal at which nobody ever types.
func Serve(library, dir string, users Passwords) (*Server, error) {
	return serve(library, dir, users, denyNetwork)
}

// serve calls confine in the thread from which the engine starts all of its own.
func serve(library, dir string, users Passwords, confine func() error) (*Server, error) {
	s := &Server{Endpoint: Endpoint{WriterPassword: users.Writer, ReaderPassword: users.Reader}, dir: dir}
	if err := s.prepareFolder(users); err != nil {
		return nil, err
	}
	err := s.attachTerminal()
	if err != nil {
		return nil, err
	}
	s.Ended, err = runCommandLine(library, confine, "clickhouse", "--path="+filepath.Join(dir, "data"),
		"--config-file="+filepath.Join(dir, "config.xml"),
		"--interactive", "--disable_suggestion", "--history_file=/dev/null", "--queries-file=opening.sql")
	if err != nil {
		return nil, err
	}
	if err := s.awaitPorts(); err != nil {
		return nil, err
	}
	return s, denyFiles(dir)
}

// prepareFolder also makes it the working directory.
func (s *Server) prepareFolder(users Passwords) (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if err := errors.Join(os.Chdir(s.dir), dropFollowedLinks(s.dir)); err != nil {
		return err
	}
	s.listed, err = flagMissingParts(s.dir)
	if err != nil {
		return err
	}
	hash := func(password string) [sha256.Size]byte { return sha256.Sum256([]byte(password)) }
	settings := fmt.Sprintf(config, hash(users.Writer), hash(users.Reader), hash(users.Worker))
	return errors.Join(
		os.RemoveAll("ports"),
		os.WriteFile("config.xml", []byte(settings), 0o600),
		os.WriteFile("opening.sql", []byte(opening), 0o600))
}

func (s *Server) attachTerminal() error {
	master, tty, err := pty.Open()
	if err != nil {
		return err
	}
	defer tty.Close()
	s.terminal = master
	go io.Copy(io.Discard, master) //nolint:errcheck // the prompt is of no interest
	return unix.Dup2(int(tty.Fd()), 0)
}

func runCommandLine(library string, confine func() error, args ...string) (<-chan struct{}, error) {
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("cannot load the ClickHouse engine (%w): delete %s to fetch it again", err, library)
	}
	var handleSignals func(enabled int32)
	var commandLine func(argc int32, argv **byte) uintptr
	purego.RegisterLibFunc(&handleSignals, handle, "chdb_set_signal_handlers_enabled")
	purego.RegisterLibFunc(&commandLine, handle, "chdb_query_cmdline")
	handleSignals(0) // its handlers would displace the Go runtime's
	// The engine's threads write to clients that have gone, and on those Go would let this signal kill.
	signal.Ignore(unix.SIGPIPE)

	ended := make(chan struct{})
	confined := make(chan error)
	go func() {
		defer close(ended)
		err := confine()
		confined <- err
		if err != nil {
			return
		}
		var pins runtime.Pinner
		defer pins.Unpin()
		argv := make([]*byte, len(args)+1)
		for i, arg := range args {
			argv[i] = &[]byte(arg + "\x00")[0]
			pins.Pin(argv[i])
		}
		pins.Pin(&argv[0])
		commandLine(int32(len(args)), &argv[0])
	}()
	return ended, <-confined
}

// awaitPorts is the only sign of success: the engine reports failure just on stderr. If it
// cannot write the file it reports nothing, so the caller of Serve must not wait without limit.
func (s *Server) awaitPorts() error {
	for {
		var native, http int
		ports, _ := os.ReadFile("ports")
		if _, err := fmt.Sscanf(string(ports), "%d\t%d\n", &native, &http); err == nil {
			s.Native = fmt.Sprint("127.0.0.1:", native)
			s.HTTP = fmt.Sprint("127.0.0.1:", http)
			return nil
		}
		select {
		case <-s.Ended:
			return errors.New("ClickHouse did not start")
		case <-time.After(5 * time.Millisecond):
		}
	}
}
