//go:build unix

package python

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// plumbing is both ends of the link and of the output of a process that is about to exist.
type plumbing struct {
	link                   net.Conn
	output                 *os.File
	theirLink, theirOutput *os.File
}

func newPlumbing() (p plumbing, err error) {
	if p.link, p.theirLink, err = socketPair(); err != nil {
		return p, err
	}
	if p.output, p.theirOutput, err = os.Pipe(); err != nil {
		return p, errors.Join(err, p.link.Close(), p.theirLink.Close())
	}
	return p, nil
}

func (p plumbing) closeOurs()   { _, _ = p.link.Close(), p.output.Close() }
func (p plumbing) closeTheirs() { _, _ = p.theirLink.Close(), p.theirOutput.Close() }

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "link"), os.NewFile(uintptr(pair[1]), "link")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// sendFiles answers a message with which Python has said that it waits for them.
func (p *Process) sendFiles(first, second *os.File) error {
	_, _, err := p.conn.(*net.UnixConn).WriteMsgUnix([]byte{0}, syscall.UnixRights(int(first.Fd()), int(second.Fd())), nil)
	return err
}
