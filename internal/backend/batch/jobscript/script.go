package jobscript

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/folder"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Started is what a job's script makes in its replica's folder, before all else.
const Started = "started"

// CurrentRuntime is the link, in a cluster's folder, to the folder of its daskd.
const CurrentRuntime = folder.RuntimeDir + "/current"

// Removal is Bash that removes the last of the folder in the variable cluster.
// NFS keeps a daskd for as long as one runs it, and agents end once their link is gone.
const Removal = `if [ -e "$cluster"/` + folder.Marker + ` ]; then
	for try in 1 2 3 4 5; do rm -rf "$cluster"/` + folder.RuntimeDir + ` "$cluster"/*.removed && break; sleep 1; done
	test ! -e "$cluster"/` + folder.RuntimeDir + ` && rm -f "$cluster"/` + folder.Marker + ` && { rmdir "$cluster" 2>/dev/null; true; }
fi`

// Place is what a script has of its cluster.
type Place struct {
	// System is the dialect's name.
	System, Folder, Daskd string
	Prologue              []string
}

// Argument is the value of daskd's flag --batch.
func (p Place) Argument() string { return p.System + ":" + p.Folder }

func script(parts ...[]string) string { return strings.Join(slices.Concat(parts...), "\n") + "\n" }

// Replicas is the script of a job, or of an array, whose tasks each run one of the named replicas.
func Replicas(at Place, pool *spec.Pool, names []string) string {
	job := OfPool(dialect.All[at.System], pool)
	return script(job.header(), []string{
		"dask_replicas=(" + shellescape.QuoteCommand(names) + ")",
		fmt.Sprintf(`readonly dask_replica="${dask_replicas[%s - 1]}"`, job.Dialect.Syntax().Index),
		"readonly dask_cluster=" + shellescape.Quote(at.Folder),
		"# A job that runs a second time, or is no longer wanted, ends here.",
		fmt.Sprintf(`mkdir "$dask_cluster/%s/$dask_replica/%s" || exit`, folder.ReplicasDir, Started),
		fmt.Sprintf(`exec >>"%s" 2>&1`, "$dask_cluster/"+folder.ReplicaLog("$dask_replica")),
		`trap 'echo "The job script exited with code $?."' EXIT`,
		"",
	}, at.Prologue, pool.OnBatch().Prologue, []string{
		"",
		fmt.Sprintf(`exec %s "$dask_replica"`, shellescape.QuoteCommand([]string{at.Daskd, "replica", "--batch", at.Argument()})),
	})
}

// Preview is Replicas with a word in capitals for each thing that only apply knows.
func Preview(system string, pool *spec.Pool) string {
	return Replicas(Place{
		System: system, Folder: "CLUSTER_FOLDER", Daskd: "DASKD", Prologue: []string{"# CLUSTER_PROLOGUE"},
	}, pool, []string{"REPLICA_NAMES"})
}

// HeadJob is the script of a job that runs the head's supervisor.
func HeadJob(at Place, job Job, supervisor []string) string {
	return script(job.header(), []string{
		"exec >>" + shellescape.Quote(folder.Folder(at.Folder).HeadLog()) + " 2>&1",
		"exec " + shellescape.QuoteCommand(supervisor),
	})
}

// Prologue is the script through which a command of the head's runs. It takes that command
// as its arguments. getenv gives the variables with which the system's commands are known to work.
func Prologue(at Place, getenv func(string) string) string {
	// A profile or a `module purge` may drop them.
	restored := []string{"", `PATH="$PATH":` + shellescape.Quote(getenv("PATH"))}
	for _, name := range dialect.All[at.System].Syntax().Site {
		if value := getenv(name); value != "" {
			restored = append(restored, fmt.Sprintf(`[ -n "$%s" ] || export %[1]s=%s`, name, shellescape.Quote(value)))
		}
	}
	return script([]string{`readonly dask_command=("$@")`, "set --"}, at.Prologue, restored, []string{`exec "${dask_command[@]}"`})
}
