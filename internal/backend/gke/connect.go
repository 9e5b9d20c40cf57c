package gke

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
)

const (
	dnsEndpoint     = "dns"
	publicEndpoint  = "public"
	privateEndpoint = "private"
)

var endpointsByPreference = []string{dnsEndpoint, publicEndpoint, privateEndpoint}

var unreachableHints = map[string]string{
	dnsEndpoint: "This is the cluster's DNS endpoint. Check that this machine can reach *.gke.goog on port 443, and that you have " +
		"container.clusters.connect. Authorized networks apply only to the IP endpoints.",
	publicEndpoint: "This is the cluster's public endpoint. Check that its authorized networks include this machine's address, " +
		"or use the DNS endpoint.",
	privateEndpoint: "This is the cluster's private endpoint. Check that this machine has a route into its VPC (from another region, " +
		"with global access) and is in its authorized networks, or use the DNS endpoint.",
}

var endpointMends = map[string]string{
	dnsEndpoint:     "allow external traffic to it",
	publicEndpoint:  "enable IP access and the public endpoint",
	privateEndpoint: "enable IP access",
}

const privateNodesHint = "The cluster has private nodes. Check that Cloud NAT covers their subnet or, for Artifact Registry, " +
	"that the subnet has Private Google Access and the nodes' service account has roles/artifactregistry.reader."

// Connect implements cloud.Host. After one success it makes no more calls.
func (h *Host) Connect(ctx context.Context) (*cloud.Connection, error) {
	if asked := h.config.Endpoint; asked != "" && !slices.Contains(endpointsByPreference, asked) {
		return nil, fmt.Errorf(`%q is no GKE endpoint; set endpoint, or DASK_GKE_ENDPOINT, to "dns", "public" or "private"`, asked)
	}
	if err := h.reading.Take(ctx); err != nil {
		return nil, err
	}
	defer h.reading.Release()
	if h.connection == nil {
		cluster, err := h.read(ctx, planAge)
		if err != nil {
			return nil, err
		}
		if h.connection, err = h.connect(cluster); err != nil {
			h.lastRead = nil
			return nil, err
		}
	}
	connection := *h.connection
	connection.Config = rest.CopyConfig(connection.Config)
	return &connection, nil
}

func (h *Host) connect(cluster *containerpb.Cluster) (*cloud.Connection, error) {
	endpoint, address, err := chooseEndpoint(cluster, h.config.Endpoint)
	if err != nil {
		return nil, err
	}
	config := &rest.Config{Host: "https://" + address, WrapTransport: transport.TokenSourceWrapTransport(h.api.tokens)}
	// Google's front end serves the DNS endpoint, with a certificate that the system's roots cover.
	if endpoint != dnsEndpoint {
		config.CAData, err = base64.StdEncoding.DecodeString(cluster.GetMasterAuth().GetClusterCaCertificate())
		if err != nil || len(config.CAData) == 0 {
			return nil, fmt.Errorf("GKE gave no usable CA certificate for the cluster %q, which its %s endpoint needs; "+
				"check that you have container.clusters.getCredentials", cluster.GetName(), endpoint)
		}
	}
	connection := &cloud.Connection{
		Config:          config,
		Autopilot:       cluster.GetAutopilot().GetEnabled(),
		UnreachableHint: unreachableHints[endpoint],
	}
	if hasPrivateNodes(cluster) {
		connection.PullHint = privateNodesHint
	}
	return connection, nil
}

func chooseEndpoint(cluster *containerpb.Cluster, asked string) (endpoint, address string, err error) {
	addresses := endpointAddresses(cluster)
	on := slices.DeleteFunc(slices.Clone(endpointsByPreference), func(endpoint string) bool { return addresses[endpoint] == "" })
	if len(on) == 0 {
		return "", "", fmt.Errorf("the GKE cluster %q (%s) has no endpoint that admits users; wait until it runs, "+
			"or allow external traffic to its DNS endpoint", cluster.GetName(), cluster.GetStatus())
	}
	endpoint = cmp.Or(asked, on[0])
	if addresses[endpoint] == "" {
		return "", "", fmt.Errorf(`the %s endpoint of the GKE cluster %q is off; %s, or set endpoint to "%s"`,
			endpoint, cluster.GetName(), endpointMends[endpoint], strings.Join(on, `" or "`))
	}
	return endpoint, addresses[endpoint], nil
}

// endpointAddresses has an address for each endpoint that admits users.
func endpointAddresses(cluster *containerpb.Cluster) map[string]string {
	addresses := map[string]string{}
	dns := cluster.GetControlPlaneEndpointsConfig().GetDnsEndpointConfig()
	if dns.GetAllowExternalTraffic() {
		addresses[dnsEndpoint] = dns.GetEndpoint()
	}
	if ip := cluster.GetControlPlaneEndpointsConfig().GetIpEndpointsConfig(); ip != nil {
		if !switchedOff(ip.Enabled) {
			addresses[privateEndpoint] = ip.GetPrivateEndpoint()
			if !switchedOff(ip.EnablePublicEndpoint) {
				addresses[publicEndpoint] = ip.GetPublicEndpoint()
			}
		}
		return addresses
	}
	addOlderAddresses(addresses, cluster)
	return addresses
}

func switchedOff(setting *bool) bool { return setting != nil && !*setting }

//nolint:staticcheck // A cluster without the newer fields has only these.
func addOlderAddresses(addresses map[string]string, cluster *containerpb.Cluster) {
	private := cluster.GetPrivateClusterConfig()
	addresses[privateEndpoint] = private.GetPrivateEndpoint()
	// The top-level endpoint can be the DNS name, which the cluster's CA does not cover.
	dnsName := cluster.GetControlPlaneEndpointsConfig().GetDnsEndpointConfig().GetEndpoint()
	if public := cmp.Or(private.GetPublicEndpoint(), cluster.GetEndpoint()); !private.GetEnablePrivateEndpoint() && public != dnsName {
		addresses[publicEndpoint] = public
	}
}

func hasPrivateNodes(cluster *containerpb.Cluster) bool {
	return cluster.GetNetworkConfig().GetDefaultEnablePrivateNodes() ||
		cluster.GetPrivateClusterConfig().GetEnablePrivateNodes() || //nolint:staticcheck // Older clusters set only this.
		slices.ContainsFunc(cluster.GetNodePools(), func(pool *containerpb.NodePool) bool {
			return pool.GetNetworkConfig().GetEnablePrivateNodes()
		})
}
