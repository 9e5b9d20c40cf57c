package staging

import (
	"context"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

// HDFSToken is the kind of token with which NodeManagers fetch files. WebHDFS takes it too.
const HDFSToken = "HDFS_DELEGATION_TOKEN"

// Delegate returns a new one, under the name by which Hadoop's clients know the file system.
func Delegate(ctx context.Context, hdfs *hadoop.HDFS, renewer, service string) (token.Token, error) {
	text, err := hdfs.DelegationToken(ctx, renewer)
	if err != nil {
		return token.Token{}, err
	}
	delegation, err := token.Parse(text)
	delegation.Kind, delegation.Service = HDFSToken, service
	return delegation, err
}
