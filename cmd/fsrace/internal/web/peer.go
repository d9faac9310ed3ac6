package web

import (
	"net"
	"net/http"
	"net/netip"
	"os"

	"github.com/prometheus/procfs"
)

// fromOwner reports whether the other end of a request's connection is a socket of this host that our own user made.
func fromOwner(r *http.Request) bool {
	ours, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	theirs, err := netip.ParseAddrPort(r.RemoteAddr)
	if !isTCP || err != nil {
		return false
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	//nolint:staticcheck // Its successor, sock_diag, needs a kernel module that a container cannot load.
	tables := []func() (procfs.NetTCP, error){proc.NetTCP, proc.NetTCP6}
	// An IPv6 socket can reach an IPv4 address too. A table that cannot be read admits nobody.
	for _, table := range tables {
		sockets, _ := table()
		if ownsSocket(sockets, net.TCPAddrFromAddrPort(theirs), ours) {
			return true
		}
	}
	return false
}

func ownsSocket(sockets procfs.NetTCP, local, remote *net.TCPAddr) bool {
	for _, s := range sockets {
		// The kernel shows a socket that has been closed with no inode, and as root's, whoever made it.
		if s.Inode != 0 && is(local, s.LocalAddr, s.LocalPort) && is(remote, s.RemAddr, s.RemPort) {
			return s.UID == uint64(os.Geteuid())
		}
	}
	return false
}

func is(address *net.TCPAddr, ip net.IP, port uint64) bool {
	return address.IP.Equal(ip) && uint64(address.Port) == port
}
