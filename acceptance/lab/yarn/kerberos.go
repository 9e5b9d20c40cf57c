//go:build linux

package yarn

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	realm          = "LAB.TEST"
	kerberosConfig = "/etc/krb5.conf"
	kerberosDir    = sandbox.RunDir + "/kerberos"
	// webService is the first part of the principals that answer SPNEGO.
	webService = "HTTP"
)

const kerberosSettings = `[libdefaults]
  default_realm = ` + realm + `
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1

[realms]
  ` + realm + ` = {
    kdc = ` + sandbox.NodeName + `:88
  }
`

const kdcSettings = `[realms]
  ` + realm + ` = {
    database_name = ` + kerberosDir + `/principal
    key_stash_file = ` + kerberosDir + `/stash
  }

[logging]
  kdc = STDERR
`

func keytab(name string) string { return kerberosDir + "/" + name + ".keytab" }

func ticketCache(user string) string { return "FILE:" + kerberosDir + "/" + user + ".tickets" }

// principal is a service's, on whichever host Hadoop runs it or seeks it.
func principal(service string) string { return service + "/_HOST@" + realm }

// startKerberos returns once each user has a keytab and a ticket.
func startKerberos(ctx context.Context, box *sandbox.Sandbox, hosts []string) error {
	err := sandbox.WriteFiles(map[string]string{kerberosConfig: kerberosSettings, "/etc/krb5kdc/kdc.conf": kdcSettings})
	if err != nil {
		return err
	}
	if err := sandbox.Export(map[string]string{"KRB5_CONFIG": kerberosConfig}); err != nil {
		return err
	}
	if err := createRealm(ctx, hosts); err != nil {
		return err
	}
	if err := box.StartDaemon("/usr/sbin/krb5kdc", "-n"); err != nil {
		return err
	}
	for _, user := range users {
		if err := sandbox.Do(ctx, "chown", user+":", keytab(user)); err != nil {
			return err
		}
		err := sandbox.Await(ctx, "krb5kdc", func(ctx context.Context) error {
			return sandbox.Do(ctx, "kinit", "-k", "-t", keytab(user), "-c", ticketCache(user), user)
		})
		if err != nil {
			return err
		}
	}
	// Both HDFS and YARN read it.
	return os.Chmod(keytab(webService), 0o644)
}

func createRealm(ctx context.Context, hosts []string) error {
	if err := os.MkdirAll(kerberosDir, 0o755); err != nil {
		return err
	}
	if err := sandbox.Do(ctx, "/usr/sbin/kdb5_util", "create", "-s", "-P", rand.Text()); err != nil {
		return err
	}
	var script strings.Builder
	add := func(owner, name string) {
		fmt.Fprintf(&script, "addprinc -randkey +requires_preauth %s\nktadd -k %s %[1]s\n", name, keytab(owner))
	}
	for _, user := range users {
		add(user, user)
	}
	for _, service := range []string{hdfsUser, yarnUser, webService} {
		for _, host := range hosts {
			add(service, service+"/"+host)
		}
	}
	return sandbox.Feed(ctx, script.String(), "/usr/sbin/kadmin.local")
}
