//go:build unix

package worker

import (
	"context"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// keepAlive is shorter than proxies let a stream idle.
const keepAlive = 5 * time.Second

// heart beats each time that the host reports. While a task keeps the host from that, it beats by itself.
type heart struct {
	*worker
	address  string
	timeouts wire.Timeouts
	metrics  wire.Value
	conn     *wire.Conn
}

func (h *heart) keepBeating(interval time.Duration) {
	idle := time.NewTicker(keepAlive)
	defer idle.Stop()
	defer h.hangUp()
	overdue := time.NewTimer(2 * interval)
	for {
		reported := false
		select {
		case <-h.ctx.Done():
			return
		case <-idle.C:
			h.with(func() { h.toScheduler.post(wire.Map{"op": "keep-alive"}) })
			continue
		case h.metrics = <-h.reports:
			reported = true
		case <-overdue.C:
		}
		var executing map[wire.Key]float64
		h.with(func() { executing = h.state.Executing() })
		// A host that is silent for no such reason is left to the scheduler's worker-ttl.
		if reported || len(executing) > 0 && !isStopped(h.pid) {
			interval = h.beat(executing, reported, interval)
		}
		overdue.Reset(2 * interval)
	}
}

// beat returns the interval that the scheduler wants. After a failure the next beat connects again.
func (h *heart) beat(executing map[wire.Key]float64, reported bool, interval time.Duration) time.Duration {
	sent := time.Now()
	reply, err := h.call(wire.Map{"op": "heartbeat_worker", "address": h.address, "metrics": h.metrics, "executing": executing})
	switch {
	case err != nil:
		h.hangUp()
		return interval
	case reply.Get("status").Text() == "missing":
		h.closeHost("worker-heartbeat-missing")
		return interval
	case reported:
		latency := time.Since(sent).Seconds()
		delay := reply.Get("time").Float() - float64(sent.UnixMicro())/1e6 - latency/2
		h.with(func() { h.toHost.post([]any{"pulse", reply.Get("heartbeat-interval"), latency, delay}) })
	}
	return reply.Get("heartbeat-interval").Duration()
}

func (h *heart) call(request wire.Map) (reply wire.Value, err error) {
	if h.conn == nil {
		if h.conn, err = wire.Dial(h.ctx, h.scheduler, h.tls, h.timeouts); err != nil {
			return reply, err
		}
	}
	defer context.AfterFunc(h.ctx, h.conn.HangUp)()
	return h.conn.Call(request)
}

func (h *heart) hangUp() {
	if h.conn != nil {
		h.conn.HangUp()
		h.conn = nil
	}
}

func isStopped(pid int) bool {
	status, _ := (&process.Process{Pid: int32(pid)}).Status()
	return slices.Contains(status, process.Stop)
}
