//go:build linux

package login

import (
	"context"
	"os"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	sshDir           = sandbox.RunDir + "/ssh"
	clientConfigPath = sshDir + "/config"
	serverConfigPath = sshDir + "/sshd_config"
	knownHostsPath   = sshDir + "/known_hosts"
	hostKeyPath      = sshDir + "/host_key"
	userKeyPath      = sshDir + "/user_key"
	twoFactorPort    = "2222"
)

// serverConfig is every node's. Each adds its own options on the command line.
const serverConfig = `
HostKey ` + hostKeyPath + `
AuthorizedKeysFile ` + userKeyPath + `.pub
AllowUsers ` + User + `
PidFile none
UsePAM no
PrintMotd no
PrintLastLog no
MaxStartups 500
MaxSessions 100
AllowTcpForwarding no
AllowStreamLocalForwarding no
AuthenticationMethods publickey

Match LocalPort ` + twoFactorPort + `
	AuthenticationMethods publickey,password
`

const clientConfig = `
Host behind-gate
	HostName login1
	ProxyJump gate

Host two-factor
	HostName login1
	Port ` + twoFactorPort + `

Host stranger
	HostName login1
	HostKeyAlias stranger

Host *
	User ` + User + `
	IdentityFile ` + userKeyPath + `
	IdentitiesOnly yes
	IdentityAgent none
	UserKnownHostsFile ` + knownHostsPath + `
	GlobalKnownHostsFile /dev/null
	UpdateHostKeys no
	CheckHostIP no
	# The default exchange takes many times as long.
	KexAlgorithms curve25519-sha256
	HostKeyAlgorithms ssh-ed25519
`

func writeSSHFiles(ctx context.Context) error {
	// sshd does not start without this empty folder.
	if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
		return err
	}
	if err := sandbox.WriteFiles(map[string]string{serverConfigPath: serverConfig, clientConfigPath: clientConfig}); err != nil {
		return err
	}
	for _, path := range []string{hostKeyPath, userKeyPath} {
		if err := sandbox.Do(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path); err != nil {
			return err
		}
	}
	hostKey, err := os.ReadFile(hostKeyPath + ".pub")
	if err != nil {
		return err
	}
	return sandbox.WriteFiles(map[string]string{
		knownHostsPath: "login1,login2,gate,[login1]:" + twoFactorPort + " " + string(hostKey),
	})
}
