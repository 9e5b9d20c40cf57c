//go:build unix

package python

import (
	"errors"
	"net"
	"time"

	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

// Host is the Python of a Go worker, which holds the objects and calls the tasks.
type Host struct {
	// Orders go to it, and its news comes back. On Questions it asks, and waits for each answer.
	Orders, Questions net.Conn
	Pid               int
}

// Driver is the rest of a Go worker. It returns once the host's sockets have ended.
type Driver func(engine.WorkerConfig, Host)

// connectHost gives a host that has been told to start its sockets, and a driver.
func (w *worker) connectHost(p *Process, config engine.WorkerConfig) error {
	if _, err := p.Expect(); err != nil {
		return err
	}
	orders, theirOrders, err := socketPair()
	if err != nil {
		return err
	}
	defer theirOrders.Close()
	questions, theirQuestions, err := socketPair()
	if err != nil {
		return errors.Join(err, orders.Close())
	}
	defer theirQuestions.Close()
	w.driving.Go(func() {
		defer orders.Close()
		defer questions.Close()
		w.drive(config, Host{orders, questions, p.Pid()})
	})
	go func() {
		<-p.Done()
		// Processes that tasks forked may hold the other end open.
		_ = orders.SetDeadline(time.Now().Add(outputPatience))
	}()
	return p.sendFiles(theirOrders, theirQuestions)
}
