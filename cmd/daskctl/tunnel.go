package main

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/splice"
)

// serveTunnel gives each connection a fresh way to the scheduler, so the tunnel
// outlives any break. It passes TLS through: other users of this machine gain nothing by it.
func serveTunnel(listener net.Listener, dial func() (net.Conn, error)) {
	var broken atomic.Bool
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			far, err := dial()
			if wasBroken := broken.Swap(err != nil); err != nil {
				if !wasBroken {
					fmt.Fprintln(os.Stderr, "daskctl: the tunnel is down, and each new connection tries it again:", err)
				}
				// A Client gives up for good on a connection that closes before it has spoken.
				_ = near.SetReadDeadline(time.Now().Add(10 * time.Second))
				_, _ = near.Read(make([]byte, 1))
				return
			}
			defer far.Close()
			<-splice.Both(near, far)
		}()
	}
}
