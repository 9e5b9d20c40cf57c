// Package hadoop is a client of Hadoop's HTTP interfaces: WebHDFS, and the REST
// APIs of the ResourceManager and the NodeManagers.
package hadoop

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

const (
	dialTimeout   = 5 * time.Second
	answerTimeout = 30 * time.Second
	// failoverPatience is how long all of a role's servers may be on standby.
	failoverPatience = time.Minute
	maxAnswerBytes   = 64 << 20
)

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

// service is the servers of one role, of which one is active.
type service struct {
	*Client
	role      Role
	addresses []string
	active    atomic.Int64
	secure    atomic.Bool
}

type call struct {
	method, path string
	query        url.Values
	body         []byte
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// Refusal is an error that a server gave.
type Refusal struct {
	Exception string `json:"exception"`
	Message   string `json:"message"`
	server    string
	status    int
}

func (r *Refusal) Error() string {
	message, _, _ := strings.Cut(strings.TrimSpace(r.Message), "\n\tat ")
	return fmt.Sprintf("%s answered %s: %s", r.server, cmp.Or(r.Exception, http.StatusText(r.status)), message)
}

// Is goes by Hadoop's own words, since any web server may answer 404.
func (r *Refusal) Is(target error) bool {
	switch target {
	case backend.ErrNotFound:
		return r.Exception == "FileNotFoundException" || r.Exception == "NotFoundException"
	case backend.ErrForbidden:
		return r.Exception == "AccessControlException" || r.status == http.StatusUnauthorized
	}
	return false
}

func (a *answer) refusal(server string) error {
	if a.status < http.StatusBadRequest {
		return nil
	}
	var wrapped struct{ RemoteException Refusal }
	if json.Unmarshal(a.body, &wrapped) != nil || wrapped.RemoteException.Exception == "" {
		wrapped.RemoteException.Message = fmt.Sprintf("%.300s", strings.Join(strings.Fields(string(a.body)), " "))
	}
	wrapped.RemoteException.server, wrapped.RemoteException.status = server, a.status
	return &wrapped.RemoteException
}

var errStandby = errors.New("it is on standby")

// do finds the active server. It waits out a failover, but not servers that are all down.
func (s *service) do(ctx context.Context, c call) (*answer, error) {
	for began := time.Now(); ; {
		var failures error
		first := int(s.active.Load())
		for i := range s.addresses {
			at := (first + i) % len(s.addresses)
			got, err := s.ask(ctx, s.addresses[at], c)
			if err == nil {
				s.active.Store(int64(at))
				return got, got.refusal("the " + s.role.name + " at " + s.addresses[at])
			}
			failures = errors.Join(failures, fmt.Errorf("the %s at %s: %w", s.role.name, s.addresses[at], err))
		}
		if !errors.Is(failures, errStandby) || time.Since(began) > failoverPatience || !wait.For(ctx, 250*time.Millisecond) {
			return nil, failures
		}
	}
}

func (s *service) ask(ctx context.Context, address string, c call) (*answer, error) {
	secure := s.secure.Load()
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("it gave no answer for %s", answerTimeout))
	defer cancel()
	query := url.Values{}
	maps.Copy(query, c.query)
	delegated := s.Token != "" && s.role.name == NameNode.name
	if delegated {
		query.Set("delegation", s.Token)
	} else if !secure {
		query.Set("user.name", s.user)
	}
	target := url.URL{Path: c.path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, c.method, address+target.String(), bytes.NewReader(c.body))
	if err == nil && secure {
		err = s.Kerberos.sign(request)
	}
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	got, err := s.exchange(request)
	switch {
	case err != nil:
		return nil, err
	case got.status == http.StatusUnauthorized && !secure && !delegated && strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Negotiate"):
		s.secure.Store(true)
		return s.ask(ctx, address, c)
	case s.onStandby(got):
		return nil, errStandby
	}
	return got, nil
}

func (s *service) onStandby(got *answer) bool {
	if s.role.name == ResourceManager.name {
		return got.status == http.StatusTemporaryRedirect || got.header.Get("Refresh") != ""
	}
	refusal, refused := errors.AsType[*Refusal](got.refusal(""))
	return refused && (refusal.Exception == "RetriableException" || strings.Contains(refusal.Exception+refusal.Message, "StandbyException"))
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

// decode reads one field of an answer, or with no name all of it. An answer without that field must not pass for an empty one.
func (s *service) decode(ctx context.Context, c call, field string, into any) error {
	got, err := s.do(ctx, c)
	if err != nil {
		return err
	}
	fields := map[string]json.RawMessage{"": got.body}
	if json.Unmarshal(got.body, &fields) != nil || json.Unmarshal(fields[field], into) != nil {
		return fmt.Errorf("%s does not answer %s as a %s does", s.addresses[s.active.Load()], c.path, s.role.name)
	}
	return nil
}

// Secure reports whether the servers have asked for Kerberos.
func (s *service) Secure() bool { return s.secure.Load() }
