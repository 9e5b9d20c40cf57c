package hadoop

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

// Role is a kind of Hadoop server.
type Role struct {
	name, port, tlsPort string
	// pages start the paths that people copy along with its address.
	pages []string
	// others are its ports that do not speak HTTP.
	others []string
}

// The servers whose addresses users give.
var (
	ResourceManager = Role{"ResourceManager", "8088", "8090", []string{"ws", "cluster", "ui2"}, []string{"8030", "8031", "8032", "8033", "8050"}}
	NameNode        = Role{"NameNode", "9870", "9871", []string{"webhdfs", "dfshealth.html", "explorer.html"}, []string{"8020", "9820"}}
	nodeManager     = Role{name: "NodeManager"}
)

// Addresses reads a list of web addresses as people write them, and gives each one spelling.
func (r Role) Addresses(list string) (addresses []string, err error) {
	for _, text := range split(list) {
		address, err := r.address(text)
		if err != nil {
			return nil, fmt.Errorf(`%q is not a %s's web address, such as "http://master:%s": %w`, text, r.name, r.port, err)
		}
		addresses = append(addresses, address)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), nil
}

func (r Role) address(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	scheme := map[string]string{"http": "http", "webhdfs": "http", "https": "https", "swebhdfs": "https"}[parsed.Scheme]
	page, _, _ := strings.Cut(strings.TrimLeft(parsed.Path, "/"), "/")
	switch {
	case scheme == "":
		return "", fmt.Errorf("%s:// is not HTTP", parsed.Scheme)
	case parsed.Hostname() == "" || parsed.User != nil:
		return "", errors.New("it must have a host, and no user")
	case slices.Contains(r.others, parsed.Port()):
		return "", fmt.Errorf("port %s is that of its RPC", parsed.Port())
	case page != "" && !slices.Contains(r.pages, page):
		return "", errors.New("it has a path, and gateways are not supported")
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": r.port, "https": r.tlsPort}[scheme])
	return scheme + "://" + net.JoinHostPort(strings.ToLower(parsed.Hostname()), port), nil
}
