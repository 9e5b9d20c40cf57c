package rpc

import (
	"encoding/base64"
	"errors"
	"io"
	"net"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

var testToken = token.Token{Identifier: []byte("attempt"), Password: []byte("password")}

type request struct {
	wire.Message
	method, user string
}

// handler answers a call. An error that is not a RemoteError drops the connection.
type handler func(request) (wire.Builder, error)

// serve starts a Hadoop server that takes every password to be testToken's.
func serve(t *testing.T, handle handler) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go converse(socket, handle)
		}
	}()
	return listener.Addr().String()
}

func converse(socket net.Conn, handle handler) {
	defer socket.Close()
	const challenge = `realm="default",nonce="n",qop="auth"`
	var user string
	_, _ = io.CopyN(io.Discard, socket, int64(len(preamble)))
	for {
		body, err := readFrame(socket)
		if err != nil {
			return
		}
		header, rest := wire.ReadDelimited(body)
		first, rest := wire.ReadDelimited(rest)
		id := int32(protowire.DecodeZigZag(uint64(header.Int(3))))
		var answer wire.Builder
		switch {
		case id == contextCall:
			continue
		case id == saslCall && first.Int(2) == saslNegotiate:
			answer = answer.Bytes(4, wire.Builder{}.Text(1, "TOKEN").Text(2, "DIGEST-MD5").Text(5, challenge))
		case id == saslCall:
			response := directives(first.Text(3))
			user = response["username"]
			d := must(newDigest(challenge, user, base64.StdEncoding.EncodeToString(testToken.Password), "/", response["cnonce"]))
			answer = answer.Text(3, "rspauth="+d.proof(""))
		default:
			message, _ := wire.ReadDelimited(rest)
			answer, err = handle(request{message, first.Text(1), string(must(base64.StdEncoding.DecodeString(user)))})
		}
		reply := frame(answerHeader(id), answer)
		if remote, ok := errors.AsType[*RemoteError](err); ok {
			reply = frame(answerHeader(id).Int(2, 1).Text(4, remote.Class).Text(5, remote.Message))
		} else if err != nil {
			return
		}
		_, _ = socket.Write(reply)
	}
}

func answerHeader(callID int32) wire.Builder { return wire.Builder{}.Int(1, int64(uint32(callID))) }

// step is one answer of a script.
type step struct {
	answer wire.Builder
	err    error
}

func throw(class, message string) step {
	return step{err: &RemoteError{"org.apache.hadoop." + class, message}}
}

var hangUp = step{err: io.EOF}

// script starts a server that gives these answers in turn, and reports its requests.
func script(t *testing.T, steps ...step) (string, <-chan request) {
	pending, requests := make(chan step, len(steps)), make(chan request, len(steps))
	for _, s := range steps {
		pending <- s
	}
	return serve(t, func(r request) (wire.Builder, error) {
		select {
		case s := <-pending:
			requests <- r
			return s.answer, s.err
		default:
			t.Errorf("unexpected call of %s", r.method)
			return nil, io.EOF
		}
	}), requests
}

// silent starts a server that never answers, and reports its requests.
func silent(t *testing.T) (string, <-chan request) {
	requests := make(chan request, 1)
	return serve(t, func(r request) (wire.Builder, error) {
		requests <- r
		<-t.Context().Done()
		return nil, io.EOF
	}), requests
}
