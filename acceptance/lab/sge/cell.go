//go:build linux

package sge

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/login"
	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

const (
	root = "/var/lib/gridengine"
	cell = "lab"
	// programs are those behind Debian's wrappers, which take longer than they do.
	programs   = "/usr/lib/gridengine"
	defaults   = "/usr/share/gridengine"
	runDir     = sandbox.RunDir + "/sge"
	sensorPath = runDir + "/memory-sensor"
	jobTempDir = "/var/lib/sge-tmp"
)

const bootstrap = `admin_user none
default_domain none
ignore_fqdn true
spooling_method berkeleydb
spooling_lib libspoolb
spooling_params ` + runDir + `/database
binary_path ` + programs + `
qmaster_spool_dir ` + runDir + `/qmaster
security_mode none
listener_threads 2
worker_threads 2
scheduler_threads 1
`

// memorySensor overrides the memory that the node measures.
var memorySensor = fmt.Sprintf(`#!/bin/sh
while read -r request && [ "$request" != quit ]; do
	printf 'begin\n%[1]s:mem_total:%[2]dM\n%[1]s:mem_free:%[2]dM\nend\n'
done
`, sandbox.NodeName, login.MemoryMiB)

var globalSettings = map[string]string{
	"load_sensor":      sensorPath,
	"load_report_time": "00:00:01",
	"execd_spool_dir":  runDir + "/execd",
	"mailer":           "/bin/true",
	// Each running job takes one.
	"gid_range":        "60000-61000",
	"reporting_params": "accounting=true reporting=false flush_time=00:00:01",
	// Otherwise a child that has left its process group outlives the job.
	"execd_params": "ENABLE_ADDGRP_KILL=true",
}

// createCell fills an empty spool with Debian's defaults.
func createCell(ctx context.Context) error {
	global, err := os.ReadFile(defaults + "/default-configuration")
	for _, dir := range []string{"database", "qmaster", "execd"} {
		err = errors.Join(err, os.MkdirAll(runDir+"/"+dir, 0o755))
	}
	if err := errors.Join(err, os.WriteFile(sensorPath, []byte(memorySensor), 0o755)); err != nil {
		return err
	}
	err = sandbox.WriteFiles(map[string]string{
		root + "/" + cell + "/common/bootstrap":   bootstrap,
		root + "/" + cell + "/common/act_qmaster": sandbox.NodeName + "\n",
		runDir + "/global":                        amend(string(global), globalSettings),
		runDir + "/complexes/gpu":                 gpuResource,
	})
	if err != nil {
		return err
	}
	for _, command := range [][]string{
		{"spoolinit", "berkeleydb", "libspoolb", runDir + "/database", "init"},
		{"spooldefaults", "configuration", runDir + "/global"},
		{"spooldefaults", "complexes", defaults + "/util/resources/centry"},
		{"spooldefaults", "complexes", runDir + "/complexes"},
		{"spooldefaults", "usersets", defaults + "/util/resources/usersets"},
		{"spooldefaults", "managers", "root"},
	} {
		if err := sandbox.Do(ctx, command[0], command[1:]...); err != nil {
			return err
		}
	}
	return nil
}
