package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// Bundle is all that one holder needs for mutual TLS, in PEM.
type Bundle struct {
	CA          string    `json:"ca"`
	Certificate string    `json:"certificate"`
	Key         string    `json:"key"`
	Issued      time.Time `json:"issued"`
	Expires     time.Time `json:"expires"`
}

// Lifetime is how long the certificate is good for in all.
func (b Bundle) Lifetime() time.Duration { return b.Expires.Sub(b.Issued) }

// Due reports whether to renew. Two thirds of the lifetime are left then, for
// the new certificate to reach those who use it.
func (b Bundle) Due(now time.Time) bool { return !now.Before(b.Issued.Add(b.Lifetime() / 3)) }

// Identity is a bundle in use. Renewing it affects the next handshake.
type Identity struct {
	roots *x509.CertPool
	pair  atomic.Pointer[tls.Certificate]
}

// NewIdentity trusts the bundle's CA and no other.
func NewIdentity(b Bundle) (*Identity, error) {
	id := &Identity{roots: x509.NewCertPool()}
	if !id.roots.AppendCertsFromPEM([]byte(b.CA)) {
		return nil, errors.New("the credentials hold no CA certificate")
	}
	return id, id.Renew(b)
}

// Renew swaps in a new certificate from the same CA.
func (id *Identity) Renew(b Bundle) error {
	pair, err := tls.X509KeyPair([]byte(b.Certificate), []byte(b.Key))
	if err != nil {
		return fmt.Errorf("reading the credentials: %w", err)
	}
	id.pair.Store(&pair)
	return nil
}

// Dialer connects only to a server that has the given role.
func (id *Identity) Dialer(server Role) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: id.roots, ServerName: string(server),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return id.pair.Load(), nil },
	}
}

// Listener admits only holders of a current certificate from the cluster's CA.
func (id *Identity) Listener() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, ClientCAs: id.roots, ClientAuth: tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return id.pair.Load(), nil },
	}
}

// HeadListener is Listener, but also admits viewers, and a replica whose
// certificate ran out while it queued or its machine slept, so that it can renew.
// The caller must let a replica only report, and only while the backend lists it.
func (id *Identity) HeadListener() *tls.Config {
	config := id.Listener()
	config.ClientAuth = tls.RequireAnyClientCert
	config.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		options := x509.VerifyOptions{Roots: id.roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		switch role, _ := Peer(&state); role {
		case Replica:
			options.CurrentTime = leaf.NotAfter
		case Viewer:
			options.KeyUsages = []x509.ExtKeyUsage{viewerUsage}
		}
		_, err := leaf.Verify(options)
		return err
	}
	return config
}

// Peer returns who is at the other end of a verified connection.
func Peer(state *tls.ConnectionState) (Role, string) {
	subject := state.PeerCertificates[0].Subject
	if len(subject.OrganizationalUnit) != 1 {
		return "", ""
	}
	return Role(subject.OrganizationalUnit[0]), subject.CommonName
}
