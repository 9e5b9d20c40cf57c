//go:build linux

package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// JavaHome is the Java that Maven installs.
const JavaHome = "/usr/lib/jvm/java-17-openjdk-" + runtime.GOARCH

// Maven returns a folder with the jars of the artifacts, each GROUP:NAME:VERSION, and all that they need to run.
func (c *Cache) Maven(ctx context.Context, name string, artifacts ...string) (string, error) {
	if err := c.Debian(ctx, "openjdk-17-jre-headless", "maven"); err != nil {
		return "", err
	}
	return c.Folder(name, artifacts, func(dir string) error {
		pom := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(pom, projectNeeding(artifacts), 0o644); err != nil {
			return err
		}
		return run(ctx, "mvn", "--batch-mode", "--quiet", "--file", pom,
			"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+dir)
	})
}

func projectNeeding(artifacts []string) []byte {
	pom := []byte("<project><modelVersion>4.0.0</modelVersion>\n" +
		"<groupId>lab</groupId><artifactId>lab</artifactId><version>1</version><dependencies>\n")
	for _, artifact := range artifacts {
		group, rest, _ := strings.Cut(artifact, ":")
		name, version, _ := strings.Cut(rest, ":")
		pom = fmt.Appendf(pom, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			group, name, version)
	}
	return append(pom, "</dependencies></project>\n"...)
}
