package token

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
)

const (
	writableHeader = "HDTS\x00"
	protobufHeader = "HDTS\x01"
)

// Credentials are the tokens and secrets, by alias, that YARN hands to a
// container in the file named by HADOOP_TOKEN_FILE_LOCATION.
type Credentials struct {
	Tokens  map[string]Token
	Secrets map[string][]byte
}

// ReadCredentials reads a token file in either of Hadoop's formats.
func ReadCredentials(b []byte) (Credentials, error) {
	c := Credentials{Tokens: map[string]Token{}, Secrets: map[string][]byte{}}
	err := errors.New("its header is unknown")
	if body, ok := bytes.CutPrefix(b, []byte(writableHeader)); ok {
		err = c.readWritable(body)
	} else if body, ok := bytes.CutPrefix(b, []byte(protobufHeader)); ok {
		err = c.readProtobuf(body)
	}
	if err != nil {
		return Credentials{}, fmt.Errorf("not a Hadoop token file: %w", err)
	}
	return c, nil
}

func (c Credentials) readWritable(body []byte) error {
	r := writableReader{rest: body}
	for range r.count() {
		alias := r.text()
		c.Tokens[alias] = r.token()
	}
	for range r.count() {
		alias := r.text()
		c.Secrets[alias] = r.bytes()
	}
	return r.err
}

func (c Credentials) readProtobuf(body []byte) error {
	file, _ := wire.ReadDelimited(body)
	for entry := range file.Each(1) {
		c.Tokens[entry.Text(1)] = FromMessage(entry.Nested(2))
	}
	for entry := range file.Each(2) {
		c.Secrets[entry.Text(1)] = bytes.Clone(entry.Bytes(3))
	}
	return file.Err()
}

// FromMessage reads a TokenProto.
func FromMessage(m wire.Message) Token {
	return Token{Identifier: bytes.Clone(m.Bytes(1)), Password: bytes.Clone(m.Bytes(2)), Kind: m.Text(3), Service: m.Text(4)}
}

// Bytes is the token file in the Writable format, which every release reads.
func (c Credentials) Bytes() []byte {
	b := appendCount([]byte(writableHeader), len(c.Tokens))
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		b = appendToken(appendSized(b, alias), c.Tokens[alias])
	}
	b = appendCount(b, len(c.Secrets))
	for _, alias := range slices.Sorted(maps.Keys(c.Secrets)) {
		b = appendSized(appendSized(b, alias), c.Secrets[alias])
	}
	return b
}

// Format prints only the aliases, whatever the verb.
func (c Credentials) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "tokens %q and secrets %q", slices.Sorted(maps.Keys(c.Tokens)), slices.Sorted(maps.Keys(c.Secrets)))
}
