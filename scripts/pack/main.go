// Command pack turns the programs that make dist compiled into a release.
// Other versions in the release's folder stay, so that it can be a team's mirror.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"strings"
)

const providerName = "terraform-provider-dask"

type release struct {
	version string
	// compiled holds daskd_OS_ARCH, and the provider and daskctl in a folder OS_ARCH.
	compiled string
	// providerDir and toolsDir get the archives of the provider and of daskctl.
	providerDir, toolsDir string
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the release's version")
	flag.StringVar(&r.compiled, "compiled", "", "the folder of the compiled programs")
	flag.StringVar(&r.providerDir, "provider", "", "the provider's folder in a mirror")
	flag.StringVar(&r.toolsDir, "tools", "", "the folder for daskctl")
	flag.Parse()
	log.SetFlags(0)
	if r.version == "" || r.compiled == "" || r.providerDir == "" || r.toolsDir == "" || flag.NArg() == 0 {
		log.Fatal("usage: pack -version VERSION -compiled FOLDER -provider FOLDER -tools FOLDER OS_ARCH...")
	}
	for _, platform := range flag.Args() {
		if err := r.pack(platform); err != nil {
			log.Fatal(err)
		}
	}
	if err := r.describe(); err != nil {
		log.Fatal(err)
	}
}

func (r release) pack(platform string) error {
	daskds, suffix := []string{"linux_amd64", "linux_arm64", platform}, ""
	if strings.HasPrefix(platform, "windows_") {
		// Windows has no local backend, and so no daskd of its own.
		daskds, suffix = daskds[:2], ".exe"
	}
	// Terraform runs the first file whose name starts with the provider's, so no other may.
	provider := map[string]string{providerName + "_v" + r.version + suffix: filepath.Join(r.compiled, platform, providerName+suffix)}
	for _, target := range daskds {
		provider["daskd_"+target] = filepath.Join(r.compiled, "daskd_"+target)
	}
	daskctl := map[string]string{"daskctl" + suffix: filepath.Join(r.compiled, platform, "daskctl"+suffix)}
	return errors.Join(
		writeArchive(r.providerFile(platform+".zip"), provider),
		writeArchive(filepath.Join(r.toolsDir, fmt.Sprintf("daskctl_%s_%s.zip", r.version, platform)), daskctl),
	)
}

func (r release) providerFile(ending string) string {
	return filepath.Join(r.providerDir, fmt.Sprintf("%s_%s_%s", providerName, r.version, ending))
}
