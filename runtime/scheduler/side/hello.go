//go:build unix

package side

import (
	"time"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/scheduler/state"
	"github.com/daskform/terraform-provider-dask/runtime/wire"
)

// Hello is what the scheduler must learn from Python before it starts.
type Hello struct {
	Versions spec.Versions
	// Report is that of distributed.versions.get_versions.
	Report wire.Value
	// ShufflePlugin is the pickled worker plugin that P2P shuffles need.
	ShufflePlugin []byte
	// WorkerPlugins are those that preloads registered, each a map of name, plugin and idempotent.
	WorkerPlugins wire.Value

	// The rest is from Dask's settings.
	State           state.Settings
	ContactAddress  string
	BlockedHandlers []string

	Stealing, ReducesReplicas                                          bool
	StealInterval, ReplicaInterval, ConnectTimeout, EventsCleanupDelay time.Duration
	// These are 0 when there is none.
	WorkerTTL, LeaseTimeout, TCPTimeout time.Duration

	LogLength, TaskStreamLength                             int
	RebalanceSenderMin, RebalanceRecipientMax, RebalanceGap float64
}

func readHello(versions spec.Versions, reply wire.Value) Hello {
	flag := func(name string) bool { return reply.Get(name).Bool() }
	count := func(name string) int { return int(reply.Get(name).Int()) }
	number := func(name string) float64 { return reply.Get(name).Float() }
	duration := func(name string) time.Duration { return reply.Get(name).Duration() }
	return Hello{
		Versions: versions, Report: reply.Get("report"),
		ShufflePlugin: reply.Get("shuffle_plugin").Bytes(), WorkerPlugins: reply.Get("worker_plugins"),
		State: state.Settings{
			AllowedFailures: count("allowed_failures"), Saturation: number("saturation"), Adapts: flag("adapts"),
			RootishGroups: count("rootish_groups"), RootishInputs: count("rootish_inputs"),
			Bandwidth: number("bandwidth"), DefaultBytes: reply.Get("default_bytes").Int(),
			UnknownDuration: number("unknown_duration"), Durations: reply.Get("durations").Amounts(),
			RefusesOversized: flag("refuses_oversized"), LogLength: count("log_length"),
		},
		ContactAddress: reply.Get("contact_address").Text(), BlockedHandlers: texts(reply.Get("blocked_handlers")),
		Stealing: flag("stealing"), StealInterval: duration("steal_interval"),
		ReducesReplicas: flag("reduces_replicas"), ReplicaInterval: duration("replica_interval"),
		WorkerTTL: duration("worker_ttl"), TCPTimeout: duration("tcp_timeout"), ConnectTimeout: duration("connect_timeout"),
		LeaseTimeout: duration("lease_timeout"), EventsCleanupDelay: duration("events_cleanup_delay"),
		LogLength: count("log_length"), TaskStreamLength: count("task_stream_length"),
		RebalanceSenderMin: number("rebalance_sender_min"), RebalanceRecipientMax: number("rebalance_recipient_max"),
		RebalanceGap: number("rebalance_gap"),
	}
}
