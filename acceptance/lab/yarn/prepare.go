//go:build linux

package yarn

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// pollPause leaves the cores to the daemons that are starting.
const pollPause = 300 * time.Millisecond

// call asks the active master's daemon, as that daemon's own user. path must have a query.
func (s site) call(ctx context.Context, d daemon, method, path, body string) (string, error) {
	cmd := exec.CommandContext(ctx, "curl", "--disable", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*",
		"--request", method)
	url := s.url(d, s.active()) + path
	if s.secure {
		cmd.Args = append(cmd.Args, "--negotiate", "--user", ":", "--cacert", authorityPath, url)
		cmd.Env = append(cmd.Environ(), "KRB5CCNAME="+ticketCache(d.user))
	} else {
		cmd.Args = append(cmd.Args, url+"&user.name="+d.user)
	}
	if body != "" {
		cmd.Args = append(cmd.Args, "--json", body)
	}
	answer, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", method, path, err, answer)
	}
	return string(answer), nil
}

// await polls until the answer of d holds all that is wanted. If it never does, the error shows the log named.
func (s site) await(ctx context.Context, d daemon, log, path string, wanted ...string) error {
	return sandbox.Await(ctx, log, func(ctx context.Context) error {
		time.Sleep(pollPause)
		answer, err := s.call(ctx, d, "GET", path, "")
		for _, text := range wanted {
			if err == nil && !strings.Contains(answer, text) {
				err = fmt.Errorf("%s lacks %s: %s", path, text, answer)
			}
		}
		return err
	})
}

// prepareHDFS returns once files can be written, and the users have homes.
func (s site) prepareHDFS(ctx context.Context) error {
	if err := s.activate(ctx, nameNode); err != nil {
		return err
	}
	const status = "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
	if err := s.await(ctx, nameNode, nameNode.on(s.active()), status, `"FSState" : "Operational"`); err != nil {
		return err
	}
	requests := []string{"/tmp?op=MKDIRS&permission=1777"}
	if s.secure {
		requests = append(requests, aggregatedLogs+"?op=MKDIRS&permission=1777", aggregatedLogs+"?op=SETOWNER&owner="+yarnUser+"&group="+yarnUser)
	}
	for _, user := range []string{testUser, otherUser} {
		requests = append(requests, "/user/"+user+"?op=MKDIRS", "/user/"+user+"?op=SETOWNER&owner="+user+"&group="+user)
	}
	for _, request := range requests {
		if _, err := s.call(ctx, nameNode, "PUT", "/webhdfs/v1"+request, ""); err != nil {
			return err
		}
	}
	// Space is counted only from a DataNode's first heartbeat, which comes after it registers.
	return s.await(ctx, nameNode, dataNode.on(dataHost), status, `"NumLiveDataNodes" : 1`, `"NumStaleStorages" : 0`)
}

// prepareYARN returns once the nodes run, and have their labels.
func (s site) prepareYARN(ctx context.Context) error {
	if err := s.activate(ctx, resourceManager); err != nil {
		return err
	}
	const api = "/ws/v1/cluster"
	if err := s.await(ctx, resourceManager, resourceManager.on(s.active()), api+"/info?", `"haState":"ACTIVE"`); err != nil {
		return err
	}
	label := `{"nodeLabelInfo":[{"name":"` + nodeLabel + `","exclusivity":true}]}`
	if _, err := s.call(ctx, resourceManager, "POST", api+"/add-node-labels?", label); err != nil {
		return err
	}
	for _, host := range workers {
		if err := s.await(ctx, resourceManager, nodeManager.on(host), api+"/nodes?states=RUNNING", `"`+host+`"`); err != nil {
			return err
		}
	}
	_, err := s.call(ctx, resourceManager, "POST", api+"/nodes/"+labelledHost+":0/replace-labels?labels="+nodeLabel, "")
	return err
}
