//go:build linux

package yarn

import (
	"context"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	testUser  = "alice"
	otherUser = "bob"
	hdfsUser  = "hdfs"
	yarnUser  = "yarn"
)

var users = []string{testUser, otherUser, hdfsUser, yarnUser}

// addUsers makes accounts, from which Hadoop also learns its users' groups.
func addUsers(ctx context.Context) error {
	for _, user := range users {
		// useradd refuses a name that the machine already has.
		err := sandbox.Do(ctx, "sed", "-i", "/^"+user+":/d", "/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow")
		if err != nil {
			return err
		}
		err = sandbox.Do(ctx, "/usr/sbin/useradd", "--no-log-init", "--no-create-home", "--user-group", user)
		if err != nil {
			return err
		}
	}
	return nil
}
