//go:build unix

package python

import (
	"errors"
	"os"
)

// fork has a Python that has greeted, and has not been started, make a copy of
// itself. The copy is an orphan, so daskd must be adopting those. daskd/fork.py is the other side.
func (p *Process) fork(c Command) (*Process, error) {
	return newProcess(c, func(link, output *os.File) (int, error) {
		if err := p.Send("fork", Fields{"pid": p.Pid()}); err != nil {
			return 0, err
		}
		if _, err := p.expectOfFork(); err != nil {
			return 0, err
		}
		if err := p.sendFiles(link, output); err != nil {
			return 0, err
		}
		forked, err := p.expectOfFork()
		return forked.Pid, err
	})
}

func (p *Process) expectOfFork() (Message, error) {
	message, err := p.Expect()
	if message.Op == "unforkable" {
		err = errors.New(message.Reason)
	}
	return message, err
}
