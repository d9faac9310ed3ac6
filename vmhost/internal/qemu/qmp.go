package qemu

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
)

// commandLimit is generous: the slowest command, savevm, takes a tenth of a second.
const commandLimit = 30 * time.Second

// A reply is any message that QEMU sends.
type reply struct {
	Event  string          `json:"event"`
	Return json.RawMessage `json:"return"`
	Error  *struct {
		Desc string `json:"desc"`
	} `json:"error"`
}

// listen sorts QEMU's messages until it closes the connection.
func (p *Process) listen(conn net.Conn) {
	decoder := json.NewDecoder(conn)
	for {
		var r reply
		if decoder.Decode(&r) != nil {
			return
		}
		switch {
		case r.Event == "STOP":
			select {
			case p.stopped <- struct{}{}:
			default:
			}
		case r.Return != nil || r.Error != nil:
			p.replies <- r
		}
	}
}

// execute sends one QMP command. After an error other than QEMU's own refusal,
// the process is of no further use.
func execute[Result any](p *Process, command string, arguments map[string]string) (result Result, err error) {
	request := struct {
		Execute   string            `json:"execute"`
		Arguments map[string]string `json:"arguments,omitempty"`
	}{command, arguments}
	return call[Result](p, command, request)
}

func call[Result, Request any](p *Process, command string, request Request) (result Result, err error) {
	// A failed write means that QEMU is gone, which the select reports better.
	_ = json.NewEncoder(p.qmp).Encode(request)
	select {
	case r := <-p.replies:
		if r.Error != nil {
			return result, fmt.Errorf("QEMU refused %s: %s", command, r.Error.Desc)
		}
		return result, json.Unmarshal(r.Return, &result)
	case <-p.exited:
		return result, p.exitError()
	case <-time.After(commandLimit):
		return result, fmt.Errorf("QEMU did not answer %s in %v", command, commandLimit)
	}
}

func (p *Process) do(command string) error {
	_, err := execute[struct{}](p, command, nil)
	return err
}

// monitor runs a command of the human monitor, which prints only on failure.
func (p *Process) monitor(line string) error {
	out, err := execute[string](p, "human-monitor-command", map[string]string{"command-line": line})
	if err == nil && out != "" {
		return fmt.Errorf("QEMU refused %s: %s", line, strings.TrimSpace(out))
	}
	return err
}

// Stop pauses the guest.
func (p *Process) Stop() error { return p.do("stop") }

// Continue lets the guest run.
func (p *Process) Continue() error {
	select {
	case <-p.stopped: // from before
	default:
	}
	return p.do("cont")
}

// AwaitStop reports whether the guest paused within the limit.
func (p *Process) AwaitStop(ctx context.Context, limit time.Duration) (bool, error) {
	select {
	case <-p.stopped:
		return true, nil
	case <-time.After(limit):
		return false, nil
	case <-p.exited:
		return false, p.exitError()
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// InjectNMI interrupts the guest whatever it is doing.
func (p *Process) InjectNMI() error { return p.do("inject-nmi") }

// Save writes the state of the processors and devices to the state file.
func (p *Process) Save() error { return p.monitor("savevm start") }

// Load reads them back.
func (p *Process) Load() error { return p.monitor("loadvm start") }

// ServeGDB opens QEMU's gdb stub on a Unix socket.
func (p *Process) ServeGDB(socket string) error {
	device := "unix:" + strings.ReplaceAll(socket, ",", ",,") + ",server=on,wait=off"
	line := "gdbserver " + strconv.Quote(device)
	out, err := execute[string](p, "human-monitor-command", map[string]string{"command-line": line})
	if err == nil && !strings.Contains(out, "Waiting for gdb") {
		return fmt.Errorf("QEMU cannot serve gdb on %s: %s", socket, strings.TrimSpace(out))
	}
	return err
}

// Console returns what the guest has printed since the last call, or its end.
func (p *Process) Console() (string, error) {
	const request = `{"execute":"ringbuf-read","arguments":{"device":"console","size":%d,"format":"base64"}}`
	text, err := call[[]byte](p, "ringbuf-read", json.RawMessage(fmt.Sprintf(request, consoleSize)))
	return strings.ToValidUTF8(strings.ReplaceAll(string(text), "\r", ""), "?"), err
}

// ignoreSharedMemory keeps both memories out of saved states. We restore them faster.
func (p *Process) ignoreSharedMemory() error {
	const request = `{"execute":"migrate-set-capabilities",` +
		`"arguments":{"capabilities":[{"capability":"x-ignore-shared","state":true}]}}`
	_, err := call[struct{}](p, "x-ignore-shared", json.RawMessage(request))
	return err
}

// SharedMemoryMapped reports whether the firmware has given ivshmem its address.
func (p *Process) SharedMemoryMapped() (bool, error) {
	buses, err := execute[[]struct {
		Devices []struct {
			ID      string `json:"qdev_id"`
			Regions []struct{ Bar, Address int64 }
		}
	}](p, "query-pci", nil)
	for _, bus := range buses {
		for _, device := range bus.Devices {
			for _, region := range device.Regions {
				if device.ID == "ivshmem" && region.Bar == 2 {
					return region.Address != -1, err
				}
			}
		}
	}
	return false, err
}
