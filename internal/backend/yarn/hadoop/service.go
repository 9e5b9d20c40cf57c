package hadoop

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// failoverPatience is how long all of a role's servers may be on standby.
const failoverPatience = time.Minute

var errStandby = errors.New("it is on standby")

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
		if _, untrusted := errors.AsType[x509.UnknownAuthorityError](failures); untrusted {
			failures = fmt.Errorf("%w\nFor a private CA, set the provider's ca_file, or %s, which daskctl reads too", failures, CAVariable)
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
