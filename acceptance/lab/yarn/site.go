//go:build linux

package yarn

import (
	"fmt"
	"os"
	"slices"
)

// workers have a NodeManager each.
var workers = []string{dataHost, labelledHost}

const (
	dataHost     = "node1"
	labelledHost = "node2"
)

// site is the shape of a cluster.
type site struct {
	// masters have a NameNode and a ResourceManager each.
	masters []string
	// secure adds Kerberos, TLS, log aggregation and a standby master.
	secure bool
}

func chosenSite() (site, error) {
	switch mode := os.Getenv("LAB_YARN"); mode {
	case "", "plain":
		return site{masters: []string{"master1"}}, nil
	case "secure":
		return site{masters: []string{"master1", "master2"}, secure: true}, nil
	default:
		return site{}, fmt.Errorf("LAB_YARN is %q: it must be plain or secure", mode)
	}
}

func (s site) hosts() []string { return slices.Concat(s.masters, workers) }

// active is the master that serves when the lab starts.
func (s site) active() string { return s.masters[len(s.masters)-1] }

func (s site) url(d daemon, host string) string {
	if s.secure {
		return "https://" + host + ":" + d.httpsPort
	}
	return "http://" + host + ":" + d.httpPort
}

func (s site) urls(d daemon) []string {
	var urls []string
	for _, host := range s.masters {
		urls = append(urls, s.url(d, host))
	}
	return urls
}
