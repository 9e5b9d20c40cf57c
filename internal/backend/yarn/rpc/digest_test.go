package rpc

import (
	"bytes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

func TestRFC2831Example(t *testing.T) {
	const challenge = `realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8`
	d := must(newDigest(challenge, "chris", "secret", "imap/elwood.innosoft.com", "OA6MHXh6VqTrRk"))
	if got := directives(d.response())["response"]; got != "d388dad90d4bbd760a152321f2143af7" {
		t.Errorf("responded %s", got)
	}
	if err := d.verify("rspauth=ea40f60335c427b5527b84dbabcdfffd"); err != nil {
		t.Error(err)
	}
	for _, outcome := range []string{"", "rspauth=", "rspauth=d388dad90d4bbd760a152321f2143af7"} {
		if d.verify(outcome) == nil {
			t.Errorf("believed %q", outcome)
		}
	}
}

func TestStrongestProtectionIsChosen(t *testing.T) {
	for challenge, want := range map[string]string{
		`nonce="n"`:                      authentication,
		`nonce="n",qop="auth, auth-int"`: integrity,
		`nonce="n",qop="auth,auth-conf",cipher="rc4,3des"`: privacy,
		`nonce="n",qop="auth-conf",cipher="des,rc4-40"`:    "",
		`qop="auth"`: "",
	} {
		got := ""
		if d, err := newDigest(challenge, "", "", "", ""); err == nil {
			got = d.protection
		}
		if got != want {
			t.Errorf("%s gave %q", challenge, got)
		}
	}
}

// conversation is a login, a registration and a heartbeat with Hadoop 3.4.2.
// Its file has a line for the token file, and then for each side in turn.
type conversation struct {
	digest       *digest
	sent, gotten [][]byte // the tokens of the SASL frames after the challenge
}

func readConversation(name string) (c conversation) {
	var lines [][]byte
	for line := range strings.FieldsSeq(string(must(os.ReadFile("testdata/" + name + ".hex")))) {
		lines = append(lines, must(hex.DecodeString(line)))
	}
	for i, line := range lines[3:] {
		side := []*[][]byte{&c.sent, &c.gotten}[i%2]
		for frames := bytes.NewReader(line); frames.Len() > 0; {
			_, rest := wire.ReadDelimited(must(readFrame(frames)))
			message, _ := wire.ReadDelimited(rest)
			*side = append(*side, message.Bytes(3))
		}
	}
	attempt := must(token.ReadCredentials(lines[0])).Tokens[""]
	challenge := must(readAnswer(bytes.NewReader(lines[2]), saslCall)).Nested(4).Text(5)
	encode := base64.StdEncoding.EncodeToString
	c.digest = must(newDigest(challenge, encode(attempt.Identifier), encode(attempt.Password), "/default", directives(string(c.sent[0]))["cnonce"]))
	return c
}

func TestRecordedConversations(t *testing.T) {
	for _, name := range []string{"integrity", "privacy"} {
		t.Run(name, func(t *testing.T) {
			c := readConversation(name)
			if got := c.digest.response(); got != string(c.sent[0]) {
				t.Errorf("responded %s", got)
			}
			if err := c.digest.verify(string(c.gotten[0])); err != nil {
				t.Error(err)
			}
			out, in := c.digest.seals()
			server := c.digest.seal(toServer, cipher.NewCBCDecrypter)
			for _, packet := range c.sent[1:] {
				if !bytes.Equal(out.wrap(must(server.unwrap(packet))), packet) {
					t.Error("a packet differs from the one that Hadoop accepted")
				}
			}
			for call, packet := range c.gotten[1:] {
				must(readAnswer(bytes.NewReader(must(in.unwrap(packet))), int32(call)))
			}
		})
	}
}

func TestDamagedPacketsAreRefused(t *testing.T) {
	for _, name := range []string{"integrity", "privacy"} {
		c := readConversation(name)
		first, outOfOrder := c.gotten[1], c.gotten[2]
		damaged := [][]byte{outOfOrder}
		for i := range first {
			flipped := bytes.Clone(first)
			flipped[i] ^= 0x80
			damaged = append(damaged, flipped, first[:i])
		}
		for _, packet := range damaged {
			_, in := c.digest.seals()
			if _, err := in.unwrap(packet); err == nil {
				t.Errorf("%s accepted %x", name, packet)
			}
		}
	}
}
