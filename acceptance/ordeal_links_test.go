//go:build linux

package acceptance

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/daskform/terraform-provider-dask/internal/backend/local"
)

func portOf(address string) int {
	return must(strconv.Atoi(address[strings.LastIndex(address, ":")+1:]))
}

// cut shuts down the connections that a process has made to some ports, under its feet, and counts them.
func (p labProcess) cut(ports ...int) (count int) {
	handle, err := unix.PidfdOpen(int(p.Pid), 0)
	if err != nil {
		return 0 // it has ended
	}
	defer unix.Close(handle)
	connections, _ := p.Connections()
	for _, connection := range connections {
		socket, err := unix.PidfdGetfd(handle, int(connection.Fd), 0)
		if err != nil {
			continue // it was closed meanwhile
		}
		peer, _ := unix.Getpeername(socket)
		if tcp, ok := peer.(*unix.SockaddrInet4); ok && slices.Contains(ports, tcp.Port) && unix.Shutdown(socket, unix.SHUT_RDWR) == nil {
			count++
		}
		check(unix.Close(socket))
	}
	return count
}

func (o *ordeal) cutLinks(from processList, ports ...int) {
	o.eventually("there is a link to cut", func() bool {
		count := 0
		for _, p := range from {
			count += p.cut(ports...)
		}
		o.tally["links cut"] += count
		return count > 0
	})
}

func (o *ordeal) cutWorkerFromScheduler() {
	w := o.preyWorker()
	o.cutLinks(processList{w.labProcess, o.replicaOf(w)}, portOf(o.status().Address))
	o.awaitMissed(w)
}

// cutWorkersApart cuts several times, to catch transfers under way.
func (o *ordeal) cutWorkersApart() {
	o.awaitHealth()
	var ports []int
	for _, address := range o.workers() {
		ports = append(ports, portOf(address))
	}
	workers := o.processes().playing("worker")
	for range 3 {
		o.cutLinks(workers, ports...)
		time.Sleep(o.upTo(200 * time.Millisecond))
	}
}

func (o *ordeal) cutReplicasFromHead() {
	o.cutLinks(o.processes().playing("replica"), portOf(must(local.At(o.folder()).Announced())))
}

func (o *ordeal) cutClients() {
	var pid int
	o.client.eval(&pid, "os.getpid()")
	o.cutLinks(processList{processOf(pid)}, portOf(o.status().Address))
}
