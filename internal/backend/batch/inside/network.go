package inside

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// link is one address of a network interface that is up.
type link struct {
	name    string
	address netip.Addr
}

func (l link) String() string { return fmt.Sprintf("%s (%s)", l.name, l.address) }

// usableLinks has IPv4 first.
func usableLinks() (links []link, err error) {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		addresses, _ := i.Addrs() // one that went away has none
		for _, text := range addresses {
			prefix, err := netip.ParsePrefix(text.String())
			if err == nil && i.Flags&net.FlagUp != 0 && !prefix.Addr().IsLinkLocalUnicast() {
				links = append(links, link{i.Name, prefix.Addr()})
			}
		}
	}
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.address.BitLen(), b.address.BitLen()) })
	return links, err
}

// chooseAddress returns the one to listen on: that of the named interface, or
// else that of the route to a peer, or else a private one.
func chooseAddress(name, peer string) (string, error) {
	if name == "" && peer != "" {
		// This sends nothing.
		if conn, err := net.Dial("udp", peer); err == nil {
			defer conn.Close()
			return conn.LocalAddr().(*net.UDPAddr).IP.String(), nil
		}
	}
	links, err := usableLinks()
	if err != nil {
		return "", err
	}
	host, _ := os.Hostname()
	var own []string
	if name == "" {
		own, _ = net.LookupHost(host) // it only breaks ties
	}
	return pickAddress(links, name, host, own)
}

// containerBridges start the names of interfaces that lead to no other machine.
var containerBridges = []string{"docker", "virbr", "br-", "cni", "podman", "lxc", "lxd"}

// pickAddress takes a public address only if its interface is named. Among
// private ones it prefers those of the host's own name.
func pickAddress(links []link, name, host string, own []string) (string, error) {
	fitting := slices.DeleteFunc(slices.Clone(links), func(l link) bool {
		if name != "" {
			return l.name != name
		}
		return !l.address.IsPrivate() || slices.ContainsFunc(containerBridges, func(prefix string) bool { return strings.HasPrefix(l.name, prefix) })
	})
	if len(fitting) > 0 {
		named := slices.IndexFunc(fitting, func(l link) bool { return slices.Contains(own, l.address.String()) })
		return fitting[max(0, named)].address.String(), nil
	}
	lack := fmt.Sprintf("%s has no address on interface %q", host, name)
	if name == "" {
		lack = host + " has no private address, and a public one is used only if its interface is named"
	}
	var usable []string
	for _, l := range links {
		usable = append(usable, l.String())
	}
	return "", spec.Problem{Code: spec.InterfaceMissing, Message: lack + "; the usable ones are " + strings.Join(usable, ", ")}
}
