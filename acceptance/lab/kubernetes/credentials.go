//go:build linux

package kubernetes

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// The holders of keys.
const (
	authority         = "ca"
	tokenSigner       = "tokens"
	apiServer         = "kube-apiserver"
	admin             = "admin"
	kubelet           = "kubelet"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	proxy             = "kube-proxy"
)

// subjects are names that Kubernetes' built-in roles already cover.
var subjects = map[string]pkix.Name{
	tokenSigner:       {CommonName: tokenSigner},
	apiServer:         {CommonName: apiServer},
	admin:             {CommonName: admin, Organization: []string{"system:masters"}},
	kubelet:           {CommonName: "system:node:" + sandbox.NodeName, Organization: []string{"system:nodes"}},
	controllerManager: {CommonName: "system:" + controllerManager},
	scheduler:         {CommonName: "system:" + scheduler},
	proxy:             {CommonName: "system:" + proxy},
}

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: default
contexts:
- name: default
  context: {cluster: lab, user: lab, namespace: default}
clusters:
- name: lab
  cluster:
    server: %s
    certificate-authority-data: %s
users:
- name: lab
  user:
    client-certificate-data: %s
    client-key-data: %s
`

func certificatePath(holder string) string { return runPath(holder + ".crt") }
func keyPath(holder string) string         { return runPath(holder + ".key") }
func kubeconfigPath(holder string) string  { return runPath(holder + ".kubeconfig") }

type keyPair struct {
	certificate            *x509.Certificate
	key                    *ecdsa.PrivateKey
	certificatePEM, keyPEM []byte
}

// writeCredentials gives each holder a key, a certificate and a kubeconfig, and returns the admin's client.
func writeCredentials() (apiClient, error) {
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "lab"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return apiClient{}, err
	}
	files := map[string]string{certificatePath(authority): string(ca.certificatePEM)}
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(ca.certificate)
	for holder, subject := range subjects {
		pair, err := issue(&x509.Certificate{
			Subject:     subject,
			KeyUsage:    x509.KeyUsageDigitalSignature,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
			DNSNames:    []string{"localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc", apiServiceName},
			IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(sandbox.NodeAddress), net.ParseIP(apiServiceAddress)},
		}, ca)
		if err != nil {
			return apiClient{}, err
		}
		encode := base64.StdEncoding.EncodeToString
		files[certificatePath(holder)] = string(pair.certificatePEM)
		files[keyPath(holder)] = string(pair.keyPEM)
		files[kubeconfigPath(holder)] = fmt.Sprintf(kubeconfigFormat,
			apiURL, encode(ca.certificatePEM), encode(pair.certificatePEM), encode(pair.keyPEM))
		if holder == admin {
			trust.Certificates = []tls.Certificate{{Certificate: [][]byte{pair.certificate.Raw}, PrivateKey: pair.key}}
		}
	}
	return newAPIClient(trust), sandbox.WriteFiles(files)
}

// issue makes a key and has issuer certify it. With no issuer the key certifies itself.
func issue(template *x509.Certificate, issuer *keyPair) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &keyPair{certificate: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(certificateDER)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	return &keyPair{
		certificate:    certificate,
		key:            key,
		certificatePEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}),
		keyPEM:         pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}, err
}
