// Package token reads and writes Hadoop's tokens and the files that hold them.
package token

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Token lets its holder act as someone at one Hadoop service.
type Token struct {
	Identifier, Password []byte
	Kind, Service        string
}

// Parse reads a token in the URL-safe form that WebHDFS gives.
func Parse(urlString string) (Token, error) {
	b, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(urlString), "="))
	if err != nil {
		return Token{}, fmt.Errorf("not a Hadoop token: %w", err)
	}
	r := writableReader{rest: b}
	t := r.token()
	if r.err != nil {
		return Token{}, fmt.Errorf("not a Hadoop token: %w", r.err)
	}
	return t, nil
}

// URLString is the form that Parse reads. It includes the password.
func (t Token) URLString() string {
	return base64.RawURLEncoding.EncodeToString(appendToken(nil, t))
}

// Ends returns the time past which a delegation token of HDFS, or of another
// service that uses its layout, cannot be renewed.
func (t Token) Ends() (time.Time, error) {
	r := writableReader{rest: t.Identifier}
	version := r.number()
	for range 3 { // the owner, the renewer and the real user
		r.text()
	}
	issued, ends := r.number(), r.number()
	if r.err != nil || version != 0 || ends < issued {
		return time.Time{}, errors.New("the " + t.String() + " states no end date")
	}
	return time.UnixMilli(ends), nil
}

// String names the token and leaves out its password.
func (t Token) String() string { return fmt.Sprintf("%s token for %q", t.Kind, t.Service) }

// Format prints String whatever the verb. Package fmt cannot call it on an
// unexported field, so a struct with such a field needs a Format of its own.
func (t Token) Format(f fmt.State, _ rune) { fmt.Fprint(f, t.String()) }
