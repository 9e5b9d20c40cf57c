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
		if err := sandbox.AddUser(ctx, user); err != nil {
			return err
		}
	}
	return nil
}
