package batch

import (
	"net/url"
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func TestAnIDLeadsBackToItsSite(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	for want, config := range map[string]Config{
		"pbs:///home/ada/.local/state/dask-pbs":     {},
		"pbs://login/~/.local/state/dask-pbs":       {SSH: &shell.SSH{Host: " login ", ConfigFile: "/ci/ssh"}},
		"pbs://ada%40lab@[::1]:2222/my%20dask/a%23": {StateDir: "/my dask//a#/", SSH: &shell.SSH{Host: "::1", User: "ada@lab", Port: 2222}},
		"pbs://login/~": {StateDir: "~/", SSH: &shell.SSH{Host: "login"}},
	} {
		opened, err := config.Open("pbs", backend.Runtime{})
		if err != nil || opened.URL() != want {
			t.Fatalf("%s: got %v, %v", want, opened, err)
		}
		id, err := spec.ParseID(want + "/clusters/a")
		if err != nil {
			t.Fatal(err)
		}
		parsed, _ := url.Parse(id.Backend)
		again, err := Open(parsed)
		if err != nil || again.URL() != want || again.Store("a").Locate("cluster") != opened.Store("a").Locate("cluster") {
			t.Errorf("%s opens as %v, %v", want, again, err)
		}
		if _, tunnels := again.(backend.Tunneler); tunnels != (config.SSH != nil) {
			t.Errorf("%s has a tunnel: %v", want, tunnels)
		}
	}
}

func TestBadSitesAreRefused(t *testing.T) {
	for want, config := range map[string]Config{
		"is not a host":          {SSH: &shell.SSH{Host: "-oProxyCommand=x"}},
		"set user and port":      {SSH: &shell.SSH{Host: "ada@login"}},
		"is not a user's name":   {SSH: &shell.SSH{Host: "login", User: "a b"}},
		"are not expanded":       {StateDir: "$SCRATCH/dask", SSH: &shell.SSH{Host: "login"}},
		"holds a newline":        {StateDir: "/a\n#$ -b"},
		"ends with white space;": {StateDir: "/a ", SSH: &shell.SSH{Host: "login"}},
	} {
		if _, err := config.Open("pbs", backend.Runtime{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
