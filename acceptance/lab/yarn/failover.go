//go:build linux

package yarn

import (
	"context"
	"fmt"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const nameService = "labfs"

// failoverScript knows the masters by their ids, which are their hosts' names.
const failoverScript = `#!/bin/sh -e
case $1 in
hdfs) admin="` + binDir + `/hdfs haadmin" ;;
yarn) admin="` + binDir + `/yarn rmadmin" ;;
*) echo "usage: lab-failover hdfs|yarn" >&2; exit 2 ;;
esac
export KRB5CCNAME="FILE:` + kerberosDir + `/$1.tickets"
state=$($admin -getServiceState master1)
if [ "$state" = active ]; then old=master1 new=master2; else old=master2 new=master1; fi
$admin -transitionToStandby $old
$admin -transitionToActive $new
`

func (s site) standbyHDFSSettings() properties {
	settings := properties{
		"dfs.nameservices":                nameService,
		"dfs.ha.namenodes." + nameService: strings.Join(s.masters, ","),
		"dfs.namenode.shared.edits.dir":   "file://" + sharedDir + "/edits",

		"dfs.client.failover.proxy.provider." + nameService: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
	}
	for _, host := range s.masters {
		id := nameService + "." + host
		settings["dfs.namenode.rpc-address."+id] = host + ":" + nameNodePort
		settings["dfs.namenode.http-address."+id] = host + ":" + nameNode.httpPort
		settings["dfs.namenode.https-address."+id] = host + ":" + nameNode.httpsPort
	}
	return settings
}

func (s site) standbyYARNSettings() properties {
	settings := properties{
		"yarn.resourcemanager.cluster-id":                       "lab",
		"yarn.resourcemanager.ha.enabled":                       "true",
		"yarn.resourcemanager.ha.rm-ids":                        strings.Join(s.masters, ","),
		"yarn.resourcemanager.ha.automatic-failover.enabled":    "false",
		"yarn.resourcemanager.recovery.enabled":                 "true",
		"yarn.resourcemanager.work-preserving-recovery.enabled": "true",

		"yarn.resourcemanager.store.class":        "org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore",
		"yarn.resourcemanager.fs.state-store.uri": "file://" + sharedDir + "/state",
	}
	for _, host := range s.masters {
		settings["yarn.resourcemanager.hostname."+host] = host
		settings["yarn.resourcemanager.webapp.https.address."+host] = host + ":" + resourceManager.httpsPort
	}
	return settings
}

// activate promotes one of a pair of daemons, which both start as standbys.
func (s site) activate(ctx context.Context, d daemon) error {
	if len(s.masters) == 1 {
		return nil
	}
	for _, host := range s.masters {
		if err := sandbox.Await(ctx, d.on(host), sandbox.Accepts("tcp", host+":"+d.httpsPort)); err != nil {
			return err
		}
	}
	return sandbox.Await(ctx, d.on(s.active()), func(ctx context.Context) error {
		return sandbox.Do(ctx, "sh", "-c", fmt.Sprintf("KRB5CCNAME=%s exec %s/%s -transitionToActive %s",
			ticketCache(d.user), binDir, d.admin, s.active()))
	})
}
