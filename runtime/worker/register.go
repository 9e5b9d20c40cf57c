//go:build unix

package worker

import (
	"context"

	"github.com/daskform/terraform-provider-dask/runtime/wire"
	"github.com/daskform/terraform-provider-dask/runtime/worker/state"
)

// register passes the host's own registration on, and returns the scheduler's answer.
func (w *worker) register(registration, settings wire.Value) (wire.Value, error) {
	timeouts := wire.Timeouts{Connect: settings.Get("connect_timeout").Duration(), TCP: settings.Get("tcp_timeout").Duration()}
	stream, err := wire.Dial(w.ctx, w.scheduler, w.tls, timeouts)
	if err != nil {
		return wire.Value{}, err
	}
	uncut := context.AfterFunc(w.ctx, stream.HangUp)
	reply, err := stream.Call(registration)

	w.mu.Lock()
	defer w.mu.Unlock()
	if !uncut() || err != nil || reply.Get("status").Text() != "OK" {
		stream.HangUp()
		return reply, err
	}
	address := registration.Get("address").Text()
	w.stream, w.state = stream, state.New(state.Settings{
		Address: address, Threads: int(registration.Get("nthreads").Int()), Resources: registration.Get("resources").Amounts(),
		MostFetches: int(settings.Get("most_fetches").Int()), FetchBytes: settings.Get("fetch_bytes").Float(),
		FetchingBytes: settings.Get("fetching_bytes").Float(), LogLength: int(settings.Get("log_length").Int()),
	}, outbox{&w.toHost, &w.toScheduler})
	go w.deliver(&w.toScheduler, stream)
	go w.follow(stream)
	pulse := heart{worker: w, address: address, timeouts: timeouts, metrics: registration.Get("metrics")}
	go pulse.keepBeating(reply.Get("heartbeat-interval").Duration())
	return reply, nil
}
