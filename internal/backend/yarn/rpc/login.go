package rpc

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

const (
	preamble = "hrpc\x09\x00\xdf" // version 9, the default service class, SASL
	saslCall = -33

	// Values of RpcSaslProto's state.
	saslNegotiate = 1
	saslInitiate  = 2
	saslWrap      = 5
)

// login opens a Hadoop connection with a token. The server never gets the
// password, and must show that it has it.
func login(socket io.ReadWriter, t token.Token) (*digest, error) {
	if _, err := socket.Write(append([]byte(preamble), saslFrame(wire.Builder{}.Int(2, saslNegotiate))...)); err != nil {
		return nil, err
	}
	offers, err := readAnswer(socket, saslCall)
	if err != nil {
		return nil, err
	}
	for offer := range offers.Each(4) {
		if offer.Text(1) == "TOKEN" && offer.Text(2) == "DIGEST-MD5" {
			return answerChallenge(socket, t, offer)
		}
	}
	return nil, errors.New("the server does not take tokens with DIGEST-MD5")
}

// answerChallenge takes up one SaslAuth.
func answerChallenge(socket io.ReadWriter, t token.Token, offer wire.Message) (*digest, error) {
	encode := base64.StdEncoding.EncodeToString
	protocol, server := offer.Text(3), offer.Text(4)
	d, err := newDigest(offer.Text(5), encode(t.Identifier), encode(t.Password), protocol+"/"+server, rand.Text())
	if err != nil {
		return nil, err
	}
	choice := wire.Builder{}.Text(1, offer.Text(1)).Text(2, offer.Text(2)).Text(3, protocol).Text(4, server)
	if _, err := socket.Write(saslFrame(wire.Builder{}.Int(2, saslInitiate).Text(3, d.response()).Bytes(4, choice))); err != nil {
		return nil, err
	}
	outcome, err := readAnswer(socket, saslCall)
	if err != nil {
		return nil, err
	}
	return d, d.verify(outcome.Text(3))
}

// saslFrame carries an RpcSaslProto.
func saslFrame(message wire.Builder) []byte { return frame(requestHeader(saslCall, nil), message) }
