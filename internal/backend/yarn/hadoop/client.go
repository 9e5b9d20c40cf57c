// Package hadoop is a client of Hadoop's HTTP interfaces: WebHDFS, and the REST
// APIs of the ResourceManager and the NodeManagers.
package hadoop

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	dialTimeout    = 5 * time.Second
	answerTimeout  = 30 * time.Second
	maxAnswerBytes = 64 << 20
)

// CAVariable names a file of certificates to trust.
const CAVariable = "DASK_YARN_CA_FILE"

// Client is one user's connections to Hadoop.
type Client struct {
	user string
	// Token, if set, is a delegation token, which WebHDFS takes in place of Kerberos.
	Token string
	// Kerberos is used with each server that asks for it.
	Kerberos *Kerberos
	http     http.Client
	roots    sync.Map
}

// NewClient trusts the certificates in authority beside the system's.
func NewClient(user string, authority []byte) (*Client, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if len(authority) > 0 && !roots.AppendCertsFromPEM(authority) {
		return nil, errors.New("it holds no certificate in PEM")
	}
	c := &Client{user: user, Kerberos: &Kerberos{}}
	noteRoot := func(session tls.ConnectionState) error {
		chain := session.VerifiedChains[0]
		c.roots.Store(string(chain[len(chain)-1].Raw), nil)
		return nil
	}
	c.http = http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, VerifyConnection: noteRoot},
			MaxIdleConnsPerHost: 16, IdleConnTimeout: 5 * time.Second,
		},
	}
	return c, nil
}

// Authorities are those that have vouched for a server so far, in PEM. A node may have them only in Java's own store.
func (c *Client) Authorities() (text []byte) {
	for root := range c.roots.Range {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(root.(string))})...)
	}
	return text
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (c *Client) exchange(request *http.Request) (*answer, error) {
	request.Header.Set("Accept", "application/json, */*;q=0.1")
	// A site's filter against cross-site requests only looks for this.
	request.Header.Set("X-XSRF-Header", "1")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // its URL may hold a token
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if len(body) > maxAnswerBytes {
		err = fmt.Errorf("its answer is longer than the limit of %d MiB", maxAnswerBytes>>20)
	}
	return &answer{response.StatusCode, response.Header, body}, err
}
