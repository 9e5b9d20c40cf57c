package python

import (
	"encoding/json"
	"io"
	"maps"
	"net"
	"sync"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/runtime/control"
	"github.com/daskform/terraform-provider-dask/runtime/engine"
)

// Link is the socket to one Python process: one JSON object a line. The
// process ends itself when the link closes.
type Link struct {
	conn    net.Conn
	decoder *json.Decoder
	sending sync.Mutex
}

// NewLink wraps a connection whose other end is Python's descriptor 3.
func NewLink(conn net.Conn) *Link { return &Link{conn: conn, decoder: json.NewDecoder(conn)} }

// Message is anything that Python sends. Op says which fields are set.
type Message struct {
	Op string `json:"op"`
	// hello: Dask is imported.
	Versions spec.Versions `json:"versions"`
	// failed: the process is about to exit.
	Problem spec.Problem `json:"problem"`
	// listening: the scheduler is up.
	Port      int    `json:"port"`
	PagesPort int    `json:"pages_port"`
	Address   string `json:"address"`
	// load: an observation of the scheduler.
	Load control.Load `json:"load"`
	// activity: what its tasks and workers do.
	Activity engine.Activity `json:"activity"`
	// limit: the memory at which the worker is to be killed, or 0.
	Bytes uint64 `json:"bytes"`
	// forked: a copy of the process exists.
	Pid int `json:"pid"`
	// closing: the worker is ending itself. unforkable: it makes no copy.
	Reason string `json:"reason"`
}

// Fields are the arguments of a message to Python.
type Fields map[string]any

// Send is safe for concurrent use.
func (l *Link) Send(op string, fields Fields) error {
	message := Fields{"op": op}
	maps.Copy(message, fields)
	l.sending.Lock()
	defer l.sending.Unlock()
	return json.NewEncoder(l.conn).Encode(message)
}

// Receive waits for the next message.
func (l *Link) Receive() (Message, error) {
	var message Message
	err := l.decoder.Decode(&message)
	return message, err
}

// Greet gives Python the user's Dask settings and waits until it has imported
// Dask. If it cannot, the error is a spec.Problem or that of the closed link.
func (l *Link) Greet(config map[string]string) (spec.Versions, error) {
	if err := l.Send("configure", Fields{"config": config}); err != nil {
		return spec.Versions{}, err
	}
	message, err := l.Expect()
	return message.Versions, err
}

// Expect is Receive, with a failure that Python reports as the error.
func (l *Link) Expect() (Message, error) {
	message, err := l.Receive()
	if message.Op == "failed" {
		err = message.Problem
	}
	return message, err
}

// Socket is for another protocol, which Python must not begin until it is spoken to.
func (l *Link) Socket() (net.Conn, error) {
	// The last message's newline is still unread.
	_, err := io.CopyN(io.Discard, io.MultiReader(l.decoder.Buffered(), l.conn), 1)
	return l.conn, err
}

// Close ends the link.
func (l *Link) Close() { _ = l.conn.Close() }
