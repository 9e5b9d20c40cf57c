//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const maxArraySize = 10000

// server is the server, the scheduler and the one node of PBS.
type server struct {
	name     string
	capacity amounts
	spool    string
	// killDelay is the time between TERM and KILL.
	killDelay time.Duration

	mu           sync.Mutex
	queues       []*queue
	defaultQueue string
	jobs         []*job
	nextNumber   int
}

// queue keeps its attributes as qmgr set them.
type queue struct {
	name       string
	attributes map[string]string
}

func newServer(name string, capacity amounts, spool string) *server {
	return &server{name: name, capacity: capacity, spool: spool, killDelay: 10 * time.Second}
}

func (s *server) serve(socket string) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(socket, 0o666), os.MkdirAll(s.spool, 0o755)); err != nil {
		return err
	}
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			var r request
			if caller, err := peer(conn); err == nil && json.NewDecoder(conn).Decode(&r) == nil {
				_ = json.NewEncoder(conn).Encode(s.handle(caller, r))
			}
		}()
	}
}

func peer(conn *net.UnixConn) (*user.User, error) {
	file, err := conn.File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	credentials, err := unix.GetsockoptUcred(int(file.Fd()), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return nil, err
	}
	return user.LookupId(strconv.Itoa(int(credentials.Uid)))
}

func (s *server) handle(caller *user.User, r request) reply {
	command := map[string]func(*user.User, request) reply{
		"qsub": s.qsub, "qstat": s.qstat, "qselect": s.qselect,
		"qdel": s.qdel, "qhold": s.qhold, "qrls": s.qrls, "qmgr": s.qmgr,
	}[r.Program]
	if command == nil {
		return unsupported(r.Program, "this command")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.schedule()
	return command(caller, r)
}

func (s *server) queue(name string) *queue {
	for _, q := range s.queues {
		if q.name == name {
			return q
		}
	}
	return nil
}

func isManager(caller *user.User) bool { return caller.Username == "root" }
