// Package pki issues the certificates of one cluster and builds its TLS settings.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"
)

// Role is what a certificate's holder is to the cluster.
type Role string

// The roles. Only a Head may serve the control API, and only a Replica may report to it.
const (
	Head      Role = "head"
	Scheduler Role = "scheduler"
	Replica   Role = "replica"
	Client    Role = "client"
	// A Viewer may read the status, and cannot connect to Dask.
	Viewer Role = "viewer"
)

const (
	// The CA outlasts any cluster; ca_version is the way to replace it.
	authorityLifetime = 30 * 365 * 24 * time.Hour
	clockSkew         = 5 * time.Minute
	viewerUsage       = x509.ExtKeyUsageTimeStamping
)

// Authority is a cluster's CA, in the form in which it is stored.
type Authority struct {
	Version     int    `json:"version"`
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// NewAuthority makes a CA that shares nothing with any other.
func NewAuthority(cluster string, version int, now time.Time) (*Authority, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Dask cluster " + cluster},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, key, err := sign(template, nil)
	return &Authority{Version: version, Certificate: certificate, Key: key}, err
}

// Issue makes a key and certificate for one holder.
func (a *Authority) Issue(role Role, name string, now time.Time, lifetime time.Duration) (Bundle, error) {
	signer, err := tls.X509KeyPair([]byte(a.Certificate), []byte(a.Key))
	if err != nil {
		return Bundle{}, fmt.Errorf("reading the cluster's CA: %w", err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name, OrganizationalUnit: []string{string(role)}},
		DNSNames:  []string{string(role)},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	switch role {
	case Client:
	case Viewer:
		// Dask checks no role, but its TLS refuses a certificate that is meant for something else.
		template.ExtKeyUsage = []x509.ExtKeyUsage{viewerUsage}
	default:
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	// Round(0) drops the monotonic reading, which stands still while a laptop sleeps.
	bundle := Bundle{CA: a.Certificate, Issued: now.Round(0), Expires: template.NotAfter.Truncate(time.Second)}
	bundle.Certificate, bundle.Key, err = sign(template, &signer)
	return bundle, err
}

// sign makes a key and certifies it, by itself if there is no signer.
func sign(template *x509.Certificate, signer *tls.Certificate) (certificatePEM, keyPEM string, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return "", "", err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})), err
}
