package scheduler

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// dropAllPackets makes a socket answer nothing, as that of a machine which has lost power.
func dropAllPackets(socket net.Conn) {
	must(0, must(socket.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) {
		drop := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
		must(0, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &drop))
	}))
}

func TestAClientWhoseMachineDiesIsRemovedThoughMessagesWaitForIt(t *testing.T) {
	s := newSceneWith(t, "distributed.comm.timeouts.tcp", "1s")
	socket := s.socket()
	must(must(wire.Greet(s.secure(socket))).Call(wire.Map{"op": "register-client", "client": "dead", "versions": wire.Map{}}))
	s.await("the client was known", func() bool { return s.server.clients["dead"] != nil })

	dropAllPackets(socket)
	s.server.with(func() { s.server.clients["dead"].warn("nobody reads this") })
	s.await("the client was removed", func() bool { return s.server.clients["dead"] == nil })
	s.expectService()
}
