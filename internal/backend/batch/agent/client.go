package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// idleTimeout ends a connection that nothing uses, since a site is never closed.
const idleTimeout = 20 * time.Second

// ErrBroken means that the pipe ended before any of the answer came.
var ErrBroken = errors.New("the connection to the login node broke")

// Client calls one agent.
type Client struct {
	session *yamux.Session

	mu   sync.Mutex
	idle *time.Timer
}

// NewClient takes over a pipe to an agent.
func NewClient(pipe io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(pipe, muxConfig())
	if err != nil {
		return nil, err
	}
	c := &Client{session: session}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = time.AfterFunc(idleTimeout, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if session.NumStreams() == 0 || session.IsClosed() {
			c.Close()
		} else {
			c.idle.Reset(idleTimeout)
		}
	})
	return c, nil
}

// Close ends the pipe, and with it the agent.
func (c *Client) Close() { _ = c.session.Close() }

// IsClosed reports whether the pipe has ended.
func (c *Client) IsClosed() bool { return c.session.IsClosed() }

// Call makes a request, and copies the parts of a log to logs. Unless there is
// an error, the caller must close the connection.
func (c *Client) Call(ctx context.Context, request Request, logs io.Writer) (Reply, net.Conn, error) {
	c.mu.Lock()
	c.idle.Reset(idleTimeout)
	conn, err := c.session.Open()
	c.mu.Unlock()
	if err != nil {
		return Reply{}, nil, ErrBroken
	}
	s, replies := &stream{Conn: conn}, json.NewDecoder(conn)
	stop := context.AfterFunc(ctx, func() { _ = stream{Conn: conn}.Close() })
	reply, err := converse(conn, request, replies, logs)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = s.Close()
		return reply, nil, err
	}
	s.rest = io.MultiReader(replies.Buffered(), conn)
	return reply, s, nil
}

func converse(conn net.Conn, request Request, replies *json.Decoder, logs io.Writer) (Reply, error) {
	broken := ErrBroken
	for err := send(conn, request); err == nil; broken = io.ErrUnexpectedEOF {
		var reply Reply
		switch err = replies.Decode(&reply); {
		case err != nil:
			return reply, broken
		case reply.Error != nil:
			return reply, reply.Error
		case !reply.More:
			return reply, nil
		}
		if _, err := logs.Write(reply.Data); err != nil {
			return reply, err
		}
	}
	return Reply{}, broken
}
