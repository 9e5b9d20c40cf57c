package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"

	"github.com/hashicorp/yamux"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/splice"
)

// Cluster is a backend.Site for one cluster, as seen from its login node.
type Cluster interface {
	backend.HeadChecker
	Prepare() error
	Store() backend.Store
	Head(ctx context.Context) (backend.Head, error)
	StartHead(ctx context.Context, cluster *spec.Cluster) error
	CheckPool(ctx context.Context, pool *spec.Pool) error
	DialHead(ctx context.Context) (net.Conn, error)
	DialScheduler(ctx context.Context) (net.Conn, error)
	Logs(ctx context.Context, id spec.ID, query backend.LogQuery, w io.Writer) error
	Sweep(ctx context.Context, pool string) error
	// Destroy leaves daskd itself, which NFS would not remove while it runs.
	Destroy(ctx context.Context) error
}

// Serve answers calls until the pipe or ctx ends.
func Serve(ctx context.Context, pipe io.ReadWriteCloser, cluster Cluster) error {
	session, err := yamux.Server(pipe, muxConfig())
	for err == nil {
		var conn net.Conn
		if conn, err = session.AcceptStreamWithContext(ctx); err == nil {
			go serveCall(ctx, conn, cluster)
		}
	}
	if err == io.EOF { //nolint:errorlint // yamux passes it on as it is
		return nil
	}
	return err
}

func serveCall(ctx context.Context, conn net.Conn, cluster Cluster) {
	var request Request
	s := stream{Conn: conn, rest: conn}
	defer s.Close()
	if json.NewDecoder(conn).Decode(&request) != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var reply Reply
	var far net.Conn
	var err error
	switch request.Op {
	case DialHead:
		far, err = cluster.DialHead(ctx)
	case DialScheduler:
		far, err = cluster.DialScheduler(ctx)
	default:
		go func() {
			defer cancel()
			_, _ = io.Copy(io.Discard, conn) // returns when the caller gives up
		}()
		reply, err = answer(ctx, request, cluster, logWriter{conn})
	}
	if err != nil {
		reply.Error = newFailure(err)
	}
	_ = send(conn, reply) // fails only if the caller has left
	if far != nil {
		defer far.Close()
		<-splice.Both(s, far)
	}
}

func answer(ctx context.Context, r Request, cluster Cluster, logs io.Writer) (reply Reply, err error) {
	store := cluster.Store()
	switch r.Op {
	case Prepare:
		err = cluster.Prepare()
	case List:
		reply.Records, err = store.List(ctx)
	case Put:
		reply.Version, err = store.Put(ctx, r.Name, r.Data, r.Version)
	case Delete:
		err = store.Delete(ctx, r.Name, r.Version)
	case Secret:
		reply.Data, err = store.Secret(ctx, r.Name)
	case PutSecret:
		err = store.PutSecret(ctx, r.Name, r.Data)
	case Head:
		reply.Head, err = cluster.Head(ctx)
	case StartHead:
		err = cluster.StartHead(ctx, r.Cluster)
	case CheckHead:
		err = cluster.CheckHead(ctx, r.Cluster)
	case CheckPool:
		err = cluster.CheckPool(ctx, r.Pool)
	case Logs:
		err = cluster.Logs(ctx, r.ID, r.Query, logs)
	case Sweep:
		err = cluster.Sweep(ctx, r.Name)
	case Destroy:
		err = cluster.Destroy(ctx)
	default:
		err = fmt.Errorf("the cluster's daskd cannot %s; set its runtime_version to the provider's version", r.Op)
	}
	return reply, err
}

type logWriter struct{ io.Writer }

func (w logWriter) Write(data []byte) (int, error) {
	return len(data), send(w.Writer, Reply{Data: data, More: true})
}
