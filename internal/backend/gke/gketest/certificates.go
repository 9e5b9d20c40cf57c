package gketest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// publicCA plays a public root. All servers share it, because a process loads its roots once.
var publicCA = sync.OnceValue(func() *authority { return newAuthority("public root") })

// TrustDNSEndpoint adds the CA of every server's DNS endpoint to this process's
// system roots. Go loads those once, so call it from TestMain if anything may
// verify a certificate against them before the first Setenv.
func TrustDNSEndpoint() error { return trustPublicCA() }

var trustPublicCA = sync.OnceValue(func() error {
	file, err := os.CreateTemp("", "gketest-roots")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(publicCA().pem())
	defer os.Setenv("SSL_CERT_FILE", os.Getenv("SSL_CERT_FILE"))
	if err := errors.Join(err, file.Close(), os.Setenv("SSL_CERT_FILE", file.Name())); err != nil {
		return err
	}
	if _, err := publicCA().certificate.Verify(x509.VerifyOptions{}); err != nil {
		return fmt.Errorf("the system's roots were loaded already; call gketest.TrustDNSEndpoint from TestMain: %w", err)
	}
	return nil
})

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority(name string) *authority {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := newTemplate(name)
	template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return &authority{must(x509.ParseCertificate(der)), key}
}

func (a *authority) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
}

func (a *authority) serverConfig() *tls.Config {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := newTemplate("endpoint")
	template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	der := must(x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
}

func newTemplate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: "gketest " + name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(24 * time.Hour)}
}
