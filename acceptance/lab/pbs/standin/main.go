//go:build linux

// Standin takes the place of OpenPBS where there is none. It really runs job
// scripts, on one node and with job history off. It knows the commands and
// options that the PBS dialect and its tests use, and refuses the rest.
//
// Under the name pbs_server it is the server. Under any other it is that command.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/login"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	// socket is a path, not a port, so that every login node reaches it and the kernel tells who calls.
	socket = sandbox.RunDir + "/pbs.sock"
	// spool holds each running job's script and TMPDIR.
	spool = "/var/lib/lab-pbs"
)

func main() {
	program := filepath.Base(os.Args[0])
	if program != "pbs_server" {
		answer := call(socket, sandbox.NodeName, newRequest(program, os.Args[1:]))
		os.Stdout.WriteString(answer.Stdout)
		os.Stderr.WriteString(answer.Stderr)
		os.Exit(answer.Code)
	}
	capacity := amounts{"ncpus": login.Cores, "mem": login.MemoryMiB << 20, "ngpus": login.GPUs}
	fmt.Fprintln(os.Stderr, "pbs_server:", newServer(sandbox.NodeName, capacity, spool).serve(socket))
	os.Exit(1)
}
