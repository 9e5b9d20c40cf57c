//go:build linux

package yarn

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// standInMount comes before Hadoop's jars on the daemons' class path.
const standInMount = "/opt/hadoop/stand-in"

//go:embed SecureIOUtils.java
var standInSource string

// compileStandIn returns a folder of classes.
func compileStandIn(ctx context.Context, cache *install.Cache) (string, error) {
	return cache.Folder("hadoop-stand-in", []string{standInSource}, func(dir string) error {
		if err := cache.Debian(ctx, "openjdk-17-jdk-headless"); err != nil {
			return err
		}
		source := filepath.Join(dir, "SecureIOUtils.java")
		if err := os.WriteFile(source, []byte(standInSource), 0o644); err != nil {
			return err
		}
		return sandbox.Do(ctx, install.JavaHome+"/bin/javac", "-d", dir, source)
	})
}
