//go:build linux

package yarn

import (
	"context"
	"errors"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

var securePackages = []string{"krb5-kdc", "krb5-admin-server", "krb5-user", "openssl"}

func (l *Lab) installSecurity(ctx context.Context, cache *install.Cache) (err error) {
	if err := cache.Debian(ctx, securePackages...); err != nil {
		return err
	}
	l.StandIn, err = compileStandIn(ctx, cache)
	return err
}

// startSecurity provides what the daemons and the command of a secure site need.
func (l *Lab) startSecurity(ctx context.Context, box *sandbox.Sandbox, hosts []string) error {
	return errors.Join(
		sandbox.MountReadOnly(l.StandIn, standInMount),
		startKerberos(ctx, box, hosts),
		issueCertificates(ctx, hosts),
		writeCommand("lab-failover", failoverScript),
		sandbox.Export(map[string]string{
			"KRB5CCNAME":    ticketCache(testUser),
			"LAB_KEYTAB":    keytab(testUser),
			"LAB_PRINCIPAL": testUser + "@" + realm,
			"SSL_CERT_FILE": authorityPath,
			// curl prefers this one, which the machine may have set.
			"CURL_CA_BUNDLE": authorityPath,
		}),
	)
}
