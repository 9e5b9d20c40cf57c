package inside

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func TestAPublicAddressIsUsedOnlyByName(t *testing.T) {
	var links []link
	for _, pair := range [][2]string{{"lo", "127.0.0.1"}, {"ext0", "203.0.113.7"}, {"docker0", "172.17.0.1"}, {"eth0", "10.0.0.5"}, {"ib0", "10.1.0.5"}} {
		links = append(links, link{pair[0], netip.MustParseAddr(pair[1])})
	}
	for _, tc := range []struct {
		links     []link
		name, own string
		want      string
	}{
		{links, "", "203.0.113.7", "10.0.0.5"},
		{links, "", "10.1.0.5", "10.1.0.5"},
		{links, "ext0", "", "203.0.113.7"},
		{links[:3], "", "203.0.113.7", "login has no private address"},
		{links[3:], "ib1", "", `no address on interface "ib1"; the usable ones are eth0 (10.0.0.5), ib0 (10.1.0.5)`},
	} {
		address, err := pickAddress(tc.links, tc.name, "login", []string{tc.own})
		if address != tc.want && (err == nil || !strings.Contains(fmt.Sprint(err), tc.want) || tc.want[0] <= '9') {
			t.Errorf("interface %q of a host at %s: got %q, %v; want %s", tc.name, tc.own, address, err, tc.want)
		}
	}
}
