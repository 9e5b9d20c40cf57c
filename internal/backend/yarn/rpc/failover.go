package rpc

import (
	"context"
	"errors"
	"fmt"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

const masterProtocol = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"

// failover sends calls, one at a time, to whichever ResourceManager is active.
type failover struct {
	addresses  []string
	token      token.Token
	current    int
	connection *connection // to addresses[current], or nil
}

// call tries each address once, starting with the one that last answered. A
// request may arrive twice.
func (f *failover) call(ctx context.Context, method string, request wire.Builder) (wire.Message, error) {
	tries := len(f.addresses)
	if f.connection != nil {
		tries++ // the connection may have died while its server lives
	}
	failure := errors.New("no ResourceManager answered")
	for ; tries > 0 && ctx.Err() == nil; tries-- {
		address := f.addresses[f.current]
		answer, err := f.callCurrent(ctx, method, request)
		if err == nil {
			return answer, nil
		}
		f.disconnect()
		if fromActive(err) {
			return wire.Message{}, classify(err)
		}
		// Moving on even when ctx has ended keeps a silent server from using
		// up the time of every call.
		f.current = (f.current + 1) % len(f.addresses)
		failure = fmt.Errorf("%w; %s: %w", failure, address, err)
	}
	if ctx.Err() != nil && !errors.Is(failure, context.Cause(ctx)) {
		failure = fmt.Errorf("%w: %w", failure, context.Cause(ctx))
	}
	return wire.Message{}, failure
}

func (f *failover) callCurrent(ctx context.Context, method string, request wire.Builder) (_ wire.Message, err error) {
	if f.connection == nil {
		if f.connection, err = connect(ctx, f.addresses[f.current], masterProtocol, f.token); err != nil {
			return wire.Message{}, err
		}
	}
	return f.connection.call(ctx, method, request)
}

func (f *failover) disconnect() {
	if f.connection != nil {
		f.connection.close()
		f.connection = nil
	}
}

// fromActive reports whether err is the considered answer of a working server.
func fromActive(err error) bool {
	_, remote := errors.AsType[*RemoteError](err)
	return remote && !thrown(err, "StandbyException", "") && !thrown(err, "RetriableException", "")
}
