//go:build unix

package inside

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/agent"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/wait"
)

// ServeAgent answers a site over standard input and output, for as long as the cluster has a daskd.
func (c *Cluster) ServeAgent(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for wait.For(ctx, time.Second) {
			if _, err := c.currentDaskd(); errors.Is(err, fs.ErrNotExist) {
				return
			}
		}
	}()
	fmt.Println(shell.Ready)
	return agent.Serve(ctx, struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}, c)
}
