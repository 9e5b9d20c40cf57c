// Command terraform-provider-dask serves the provider to Terraform.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"

	framework "github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/version"
	"github.com/daskform/terraform-provider-dask/provider"
)

func main() {
	debug := flag.Bool("debug", false, "run on its own, for a debugger")
	flag.Parse()
	// Terraform takes the level from the start of a line.
	log.SetFlags(0)
	log.SetPrefix("[INFO] ")
	executable, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	// The package holds daskd beside the provider.
	dask := &provider.Provider{Runtime: backend.Runtime{Version: version.Version, Dir: filepath.Dir(executable)}}
	err = providerserver.Serve(context.Background(), func() framework.Provider { return dask },
		providerserver.ServeOpts{Address: provider.Address, Debug: *debug})
	if err != nil {
		log.Fatal(err)
	}
}
