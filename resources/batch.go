package resources

import (
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// jobAttributes adds those of spec.Job to own.
func jobAttributes(walltime spec.Duration, change string, own attributes) attributes {
	maps.Copy(own, attributes{
		"queue":    optionalText("The queue, which Slurm calls a partition. The default is the site's." + change),
		"account":  optionalText("The account or project to charge." + change),
		"walltime": optionalText("How long each job may run. Its successor is queued ahead of that. Default `" + string(walltime) + "`." + change),
		"resource_spec": optionalText("What to ask for in place of the cores, memory and GPUs: the value of `-l` on PBS and Grid Engine, " +
			"and options of `sbatch` on Slurm." + change),
		"directives":      optionalList("More directives, one line each, such as `--qos=long`. They win over the provider's own." + change),
		"skip_directives": optionalList("Each of the provider's own directives that holds one of these texts is left out." + change),
		"submit_command":  optionalList("A program, and its first arguments, to run in place of `qsub` or `sbatch`." + change),
		"memory_per_cpu": schema.BoolAttribute{
			MarkdownDescription: "On Slurm, ask with `--mem-per-cpu`, for a site that refuses `--mem`. Default `false`." + change, Optional: true,
		},
		"memory_resource":      optionalText("On Grid Engine, the resource under which each slot asks for memory. Default `mem_free`." + change),
		"parallel_environment": optionalText("On Grid Engine, the one that gives a job several slots on one node. Default `smp`." + change),
	})
	return own
}

func clusterBatchAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: "Settings on a batch system.", Optional: true,
		Attributes: attributes{
			"interface": optionalText("The network interface on which the head listens. The default is one with a private address, " +
				"and of those the one that has the node's name. Pools have their own." + restarts),
			"port_range": optionalText("The ports from which the head takes its two, such as `9000-9100`. The default is any." + restarts),
			"prologue": optionalList("Lines of Bash to run before the head, and in each job before its pool's own, such as `module load python`. " +
				"A change restarts the head and rolls the replicas."),
			"status_interval": optionalText("How often the head asks the system about its jobs. Default `" + string(spec.DefaultStatusInterval) + "`." + restarts),
			"commands": schema.MapAttribute{
				MarkdownDescription: "Programs, with their first arguments, to run in place of the system's own, by name." + restarts,
				Optional:            true, ElementType: types.ListType{ElemType: types.StringType},
			},
			"head_job": schema.SingleNestedAttribute{
				MarkdownDescription: "Runs the head as a job of its own, and not on the login node. " +
					"At each walltime a successor takes over, with the replicas but without the tasks and data." + restarts, Optional: true,
				Attributes: jobAttributes(spec.DefaultHeadWalltime, restarts, attributes{
					"cores":  positive("The job's cores. Default `1`." + restarts),
					"memory": optionalText("The job's memory. Default `" + string(spec.DefaultHeadMemory) + "`." + restarts),
				}),
			},
		},
	}
}

func poolBatchAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: "Settings of the replicas' jobs on a batch system. All but `prologue` reach the job as literal text.", Optional: true,
		Attributes: jobAttributes(spec.DefaultWalltime, rolls, attributes{
			"interface":  optionalText("The network interface on which workers listen. The default is the one that leads to the head." + rolls),
			"port_range": optionalText("The ports from which each worker takes its two, such as `9000-9100`. The default is any." + rolls),
			"prologue":   optionalList("Lines of Bash to run in each job, after the cluster's." + rolls),
			"scratch_directory": optionalText("The folder, on each compute node, in which a job makes its own for spilled data. " +
				"The default is the job's `$TMPDIR`, or `/tmp`." + rolls),
			"max_queued": positive("The most jobs of this pool that wait in the queue at once. Default `100`." + live),
		}),
	}
}
