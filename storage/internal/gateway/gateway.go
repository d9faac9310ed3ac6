// Package gateway gives a work folder's servers an address of the user's choice.
// They listen on random ports of loopback, and outlive any one command, so an
// address that one command was asked for has to end with that command.
package gateway

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const handshakeLimit = 10 * time.Second

// Forward relays each connection to a server, which does its own authentication,
// until ctx ends. With a TLS configuration the server must be NATS.
func Forward(ctx context.Context, listener net.Listener, server string, config *tls.Config) {
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		go relay(ctx, client, server, config)
	}
}

func relay(ctx context.Context, client net.Conn, address string, config *tls.Config) {
	defer client.Close()
	server, err := net.DialTimeout("tcp", address, handshakeLimit)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	var replies io.Reader = server
	if config != nil {
		buffered := bufio.NewReader(server)
		client, err = upgrade(ctx, client, buffered, config)
		if err != nil {
			return
		}
		replies = buffered
	}
	// However one side ends, the other learns of it by being closed.
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, replies)
}

// upgrade follows NATS's protocol, in which the server's first line is in the
// clear and says whether TLS comes next. So any NATS client can connect.
func upgrade(ctx context.Context, client net.Conn, server *bufio.Reader, config *tls.Config) (net.Conn, error) {
	line, err := server.ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	var info map[string]json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO ")), &info); err != nil {
		return nil, err
	}
	info["tls_required"] = json.RawMessage("true")
	line, err = json.Marshal(info)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(client, "INFO %s\r\n", line); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	secure := tls.Server(client, config)
	return secure, secure.HandshakeContext(ctx)
}
