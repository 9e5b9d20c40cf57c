package rpc

import (
	"crypto/hmac"
	"crypto/md5"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// SASL's names for the values of hadoop.rpc.protection.
const (
	authentication = "auth"
	integrity      = "auth-int"
	privacy        = "auth-conf"
)

var directivePattern = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"([^"\\]*)"|([^",\s]*))`)

// digest is the client's side of one DIGEST-MD5 exchange (RFC 2831).
type digest struct {
	user, uri, clientNonce   string
	realm, nonce, protection string
	sessionKey               []byte // H(A1)
}

// newDigest takes the strongest protection that a challenge offers.
func newDigest(challenge, user, password, uri, clientNonce string) (*digest, error) {
	offer := directives(challenge)
	d := &digest{user: user, uri: uri, clientNonce: clientNonce, realm: offer["realm"], nonce: offer["nonce"]}
	if d.nonce == "" {
		return nil, errors.New("the server's challenge has no nonce")
	}
	switch {
	// 3des is the JDK's first choice too; its others are RC4 and single DES.
	case lists(offer["qop"], privacy) && lists(offer["cipher"], "3des"):
		d.protection = privacy
	case lists(offer["qop"], integrity):
		d.protection = integrity
	case lists(offer["qop"], authentication) || offer["qop"] == "":
		d.protection = authentication
	default:
		return nil, fmt.Errorf("the server offers no usable protection: qop %q, ciphers %q", offer["qop"], offer["cipher"])
	}
	d.sessionKey = md5Sum(string(md5Sum(user+":"+d.realm+":"+password)) + ":" + d.nonce + ":" + clientNonce)
	return d, nil
}

func (d *digest) response() string {
	response := fmt.Sprintf(`charset=utf-8,username="%s",realm="%s",nonce="%s",nc=00000001,cnonce="%s",digest-uri="%s",response=%s,qop=%s`,
		d.user, d.realm, d.nonce, d.clientNonce, d.uri, d.proof("AUTHENTICATE"), d.protection)
	if d.protection == privacy {
		response += `,cipher="3des"`
	}
	return response
}

// verify checks that the server knows the password too.
func (d *digest) verify(outcome string) error {
	if !hmac.Equal([]byte(directives(outcome)["rspauth"]), []byte(d.proof(""))) {
		return errors.New("the server did not prove that it knows the token")
	}
	return nil
}

func (d *digest) proof(method string) string {
	a2 := method + ":" + d.uri
	if d.protection != authentication {
		a2 += ":" + strings.Repeat("0", 32)
	}
	return fmt.Sprintf("%x", md5Sum(fmt.Sprintf("%x:%s:00000001:%s:%s:%x", d.sessionKey, d.nonce, d.clientNonce, d.protection, md5Sum(a2))))
}

func directives(s string) map[string]string {
	found := map[string]string{}
	for _, match := range directivePattern.FindAllStringSubmatch(s, 32) {
		found[strings.ToLower(match[1])] = match[2] + match[3]
	}
	return found
}

func lists(list, item string) bool {
	return slices.Contains(strings.Fields(strings.ReplaceAll(list, ",", " ")), item)
}

func md5Sum(s string) []byte {
	sum := md5.Sum([]byte(s))
	return sum[:]
}
