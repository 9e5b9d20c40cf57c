package rpc

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"net"
	"slices"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

const (
	// These end the wait for a silent server under a context with no deadline.
	connectTimeout = 15 * time.Second
	callTimeout    = time.Minute

	contextCall     = -3
	protocolVersion = 1
	largestPacket   = 60 << 10 // leaves room for the seal in SASL's 64 KiB
)

// connection is a logged-in connection to one service. It carries one call at
// a time, and is of no use after an error.
type connection struct {
	socket   net.Conn
	protocol string
	clientID [16]byte
	nextCall int32
	out, in  *seal // nil when only the login is protected
}

func connect(ctx context.Context, address, protocol string, t token.Token) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, errors.New("no login within "+connectTimeout.String()))
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket, protocol: protocol}
	rand.Read(c.clientID[:])
	err = c.within(ctx, func() error {
		d, err := login(socket, t)
		if err != nil {
			return err
		}
		c.out, c.in = d.seals()
		// An IpcConnectionContextProto. It names no user, as the token does.
		return c.send(frame(requestHeader(contextCall, c.clientID[:]), wire.Builder{}.Text(3, protocol)))
	})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) call(ctx context.Context, method string, request wire.Builder) (answer wire.Message, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errors.New("no answer within "+callTimeout.String()))
	defer cancel()
	id := c.nextCall
	c.nextCall = (id + 1) & math.MaxInt32
	target := wire.Builder{}.Text(1, method).Text(2, c.protocol).Int(3, protocolVersion) // a RequestHeaderProto
	err = c.within(ctx, func() (err error) {
		if err = c.send(frame(requestHeader(id, c.clientID[:]), target, request)); err == nil {
			answer, err = c.receive(id)
		}
		return err
	})
	return answer, err
}

// within runs an exchange, and breaks it off when ctx ends.
func (c *connection) within(ctx context.Context, exchange func() error) error {
	defer context.AfterFunc(ctx, c.close)()
	err := exchange()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *connection) send(plain []byte) error {
	data := plain
	if c.out != nil {
		data = nil
		for packet := range slices.Chunk(plain, largestPacket) {
			data = append(data, saslFrame(wire.Builder{}.Int(2, saslWrap).Bytes(3, c.out.wrap(packet)))...)
		}
	}
	_, err := c.socket.Write(data)
	return err
}

func (c *connection) receive(callID int32) (wire.Message, error) {
	if c.in == nil {
		return readAnswer(c.socket, callID)
	}
	// Hadoop seals each answer whole, however long it is.
	envelope, err := readAnswer(c.socket, saslCall)
	if _, ok := errors.AsType[*RemoteError](err); ok {
		return wire.Message{}, errBrokenSeal // anyone could have sent it
	} else if err != nil {
		return wire.Message{}, err
	}
	plain, err := c.in.unwrap(envelope.Bytes(3))
	if err != nil {
		return wire.Message{}, err
	}
	return readAnswer(bytes.NewReader(plain), callID)
}

func (c *connection) close() { c.socket.Close() }
