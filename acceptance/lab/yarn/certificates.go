//go:build linux

package yarn

import (
	"context"
	"strings"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	tlsDir        = sandbox.RunDir + "/tls"
	authorityPath = tlsDir + "/ca.pem"
	storePassword = "changeit"
)

// certificateScript makes an authority, and one certificate for all the names in $1.
const certificateScript = `mkdir ` + tlsDir + `
cd ` + tlsDir + `
issue="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30"
$issue -subj /CN=authority -keyout ca.key -out ca.pem
$issue -subj /CN=hadoop -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
	-addext basicConstraints=CA:FALSE -addext "subjectAltName=$1"
openssl pkcs12 -export -inkey server.key -in server.pem -out server.p12 -passout pass:` + storePassword + `
` + install.JavaHome + `/bin/keytool -J-XX:-UsePerfData -importcert -noprompt -file ca.pem -keystore trust.p12 -storepass ` + storePassword + `
chmod 644 server.p12 trust.p12
`

func issueCertificates(ctx context.Context, hosts []string) error {
	if err := sandbox.Do(ctx, "sh", "-ec", certificateScript, "sh", "DNS:"+strings.Join(hosts, ",DNS:")); err != nil {
		return err
	}
	server := storeSettings("ssl.server.keystore", "server.p12").with(storeSettings("ssl.server.truststore", "trust.p12"))
	return sandbox.WriteFiles(map[string]string{
		confDir + "/ssl-server.xml": server.xml(),
		confDir + "/ssl-client.xml": storeSettings("ssl.client.truststore", "trust.p12").xml(),
	})
}

func storeSettings(prefix, file string) properties {
	return properties{prefix + ".location": tlsDir + "/" + file, prefix + ".type": "pkcs12", prefix + ".password": storePassword}
}
