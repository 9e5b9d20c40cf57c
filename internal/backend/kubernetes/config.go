package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Config is the provider's kubernetes block.
type Config struct {
	ConfigPath    string `json:"config_path"`
	ConfigContext string `json:"config_context"`
	Namespace     string `json:"namespace"`

	Host                 string `json:"host"`
	ClusterCACertificate string `json:"cluster_ca_certificate"`
	TLSServerName        string `json:"tls_server_name"`
	ProxyURL             string `json:"proxy_url"`
	Token                string `json:"token"`
	ClientCertificate    string `json:"client_certificate"`
	ClientKey            string `json:"client_key"`
	Exec                 *Exec  `json:"exec"`
}

// Exec is a command that prints credentials.
type Exec struct {
	APIVersion string            `json:"api_version"`
	Command    string            `json:"command"`
	Args       []string          `json:"args"`
	Env        map[string]string `json:"env"`
}

// fixedHost is a cluster that needs no lookup.
type fixedHost struct{ config *rest.Config }

func (h fixedHost) Connect(context.Context) (*cloud.Connection, error) {
	return &cloud.Connection{Config: h.config}, nil
}

// Open returns the backend that the block names. With a host and no file named,
// it reads no kubeconfig, so that it never mixes in another cluster's credentials.
func (c Config) Open() (backend.Site, error) {
	rules := loadingRules(backend.ExpandHome(c.ConfigPath))
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, c.overrides())
	if c.Host != "" && c.ConfigPath == "" && c.ConfigContext == "" {
		loader = clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), c.overrides())
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("there is no kubeconfig; set config_path or KUBECONFIG, or host and credentials")
	} else if err != nil {
		return nil, err
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, err
	}
	base, err := baseURL(config.Host)
	if err != nil {
		return nil, err
	}
	return New(base, namespace, fixedHost{config})
}

// loadingRules find a kubeconfig as kubectl does, unless a path is given.
func loadingRules(path string) *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// Migrating would write to the user's home folder.
	rules.MigrationRules, rules.ExplicitPath = nil, path
	return rules
}

func (c Config) overrides() *clientcmd.ConfigOverrides {
	if c.Host != "" && !strings.Contains(c.Host, "://") {
		c.Host = "https://" + c.Host
	}
	overrides := &clientcmd.ConfigOverrides{
		CurrentContext: c.ConfigContext, Context: clientcmdapi.Context{Namespace: c.Namespace},
		ClusterInfo: clientcmdapi.Cluster{
			Server: strings.TrimSpace(c.Host), CertificateAuthorityData: []byte(c.ClusterCACertificate), TLSServerName: c.TLSServerName, ProxyURL: c.ProxyURL,
		},
		AuthInfo: clientcmdapi.AuthInfo{
			Token: strings.TrimSpace(c.Token), ClientCertificateData: []byte(c.ClientCertificate), ClientKeyData: []byte(c.ClientKey),
		},
	}
	if c.Exec != nil {
		exec := &clientcmdapi.ExecConfig{
			APIVersion: cmp.Or(c.Exec.APIVersion, "client.authentication.k8s.io/v1beta1"), Command: c.Exec.Command, Args: c.Exec.Args,
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}
		for _, name := range slices.Sorted(maps.Keys(c.Exec.Env)) {
			exec.Env = append(exec.Env, clientcmdapi.ExecEnvVar{Name: name, Value: c.Exec.Env[name]})
		}
		overrides.AuthInfo.Exec = exec
	}
	return overrides
}

// baseURL names a cluster by its API server: a context's name differs from one user to the next.
func baseURL(server string) (url.URL, error) {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	parsed, err := url.Parse(server)
	if err != nil {
		return url.URL{}, fmt.Errorf("%q is not the address of an API server: %w", server, err)
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Host), ":443")
	return url.URL{Scheme: spec.Kubernetes, Host: host, Path: strings.TrimSuffix(parsed.Path, "/")}, nil
}

// Open returns the backend of an id, through the context of the user's
// kubeconfig that has its server. The current one comes first.
func Open(backendURL *url.URL) (backend.Site, error) {
	split := strings.LastIndex(backendURL.Path, namespacesPath)
	if split < 0 {
		return nil, errors.New("a Kubernetes id starts with kubernetes://SERVER/namespaces/NAMESPACE")
	}
	namespace := backendURL.Path[split+len(namespacesPath):]
	kubeconfig, err := loadingRules("").Load()
	if err != nil {
		return nil, err
	}
	// "" is the current context, or in a pod with no kubeconfig, the pod's own.
	for _, name := range append([]string{""}, slices.Sorted(maps.Keys(kubeconfig.Contexts))...) {
		if site, err := (Config{ConfigContext: name, Namespace: namespace}).Open(); err == nil && site.URL() == backendURL.String() {
			return site, nil
		}
	}
	return nil, fmt.Errorf("no context in your kubeconfig has the server https://%s%s; add one, or set KUBECONFIG",
		backendURL.Host, backendURL.Path[:split])
}
