//go:build linux

package yarn

import "slices"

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
}

func plainSite() site { return site{masters: []string{"master1"}} }

func (s site) hosts() []string { return slices.Concat(s.masters, workers) }

// active is the master that serves when the lab starts.
func (s site) active() string { return s.masters[len(s.masters)-1] }

func (s site) url(d daemon, host string) string { return "http://" + host + ":" + d.httpPort }

func (s site) urls(d daemon) []string {
	var urls []string
	for _, host := range s.masters {
		urls = append(urls, s.url(d, host))
	}
	return urls
}
