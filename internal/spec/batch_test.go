package spec

import (
	"errors"
	"os"
	"testing"
)

func storedOn(t *testing.T, backend string) (*Cluster, *Pool) {
	t.Helper()
	cluster, pool := &Cluster{}, &Pool{}
	for name, into := range map[string]Spec{"cluster": cluster, "pool": pool} {
		data, err := os.ReadFile("testdata/format1/" + backend + "-" + name + ".json")
		if err = errors.Join(err, Decode(data, into)); err != nil {
			t.Fatal(err)
		}
	}
	return cluster, pool
}

func TestOnlyWhatChangesAJobChangesARevision(t *testing.T) {
	const clusterRevision, poolRevision = "6e4379272796c1e0", "22100b3d226eee4e"
	for name, tc := range map[string]struct {
		change          func(*Cluster, *Pool)
		restarts, rolls bool
	}{
		"nothing":               {change: func(*Cluster, *Pool) {}},
		"a respelled walltime":  {change: func(_ *Cluster, p *Pool) { p.Batch.Walltime = "720 min" }},
		"a respelled range":     {change: func(c *Cluster, _ *Pool) { c.Batch.PortRange = " 9000 - 9100" }},
		"a respelled memory":    {change: func(c *Cluster, _ *Pool) { c.Batch.HeadJob.Memory = "8192mi" }},
		"spaces around a queue": {change: func(_ *Cluster, p *Pool) { p.Batch.Queue = " node28 " }},
		"CRLF in a prologue":    {change: func(c *Cluster, _ *Pool) { c.Batch.Prologue = []string{"module load python\r\n"} }},
		"max_queued":            {change: func(_ *Cluster, p *Pool) { p.Batch.MaxQueued = 1 }},
		"a queue":               {change: func(_ *Cluster, p *Pool) { p.Batch.Queue = "other" }, rolls: true},
		"the head's interface":  {change: func(c *Cluster, _ *Pool) { c.Batch.Interface = "" }, restarts: true},
		"the shared prologue":   {change: func(c *Cluster, _ *Pool) { c.Batch.Prologue = nil }, restarts: true, rolls: true},
	} {
		cluster, pool := storedOn(t, "batch")
		tc.change(cluster, pool)
		if (cluster.Revision() != clusterRevision) != tc.restarts || (pool.Revision(cluster) != poolRevision) != tc.rolls {
			t.Errorf("%s gives the revisions %s and %s", name, cluster.Revision(), pool.Revision(cluster))
		}
	}
}

func TestBatchFaultsNameTheAttributeAndTheMend(t *testing.T) {
	for want, change := range map[string]func(*BatchPool){
		`batch.directives: "-m a\nrm x" holds a newline`: func(b *BatchPool) { b.Directives = []string{"-m a\nrm x"} },
		`batch.queue: "a\r" holds a newline`:             func(b *BatchPool) { b.Queue = "a\r" },
		`batch.resource_spec: "a\n" holds a newline`:     func(b *BatchPool) { b.ResourceSpec = "a\n" },
		`batch.account: "a\"b" holds a quote`:            func(b *BatchPool) { b.Account = `a"b` },
		`could mean hours or minutes`:                    func(b *BatchPool) { b.Walltime = "12:00" },
		`"smp 4" is not a name`:                          func(b *BatchPool) { b.ParallelEnvironment = "smp 4" },
		`write each word apart`:                          func(b *BatchPool) { b.SubmitCommand = []string{"ssh head qsub"} },
		`listens on 14 ports; widen the range`:           func(b *BatchPool) { b.PortRange = "9000-9012" },
		`"9100-9000" is not a range of ports`:            func(b *BatchPool) { b.PortRange = "9100-9000" },
		`variables in it are not expanded`:               func(b *BatchPool) { b.ScratchDirectory = "$TMPDIR" },
	} {
		_, pool := storedOn(t, "batch")
		change(pool.Batch)
		_, err := Encode(pool)
		wantError(t, err, want)
	}
}
