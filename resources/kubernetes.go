package resources

import (
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/float64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
)

// podAttributes adds those of spec.Pod to own. change is what a change does, and
// shared what it does to the settings that pools take from their cluster.
func podAttributes(containers, change, shared string, own attributes) attributes {
	maps.Copy(own, attributes{
		"node_selector": optionalMap("Labels that the pod's node must have." + change),
		"labels":        optionalMap("More labels for the pod." + change),
		"annotations":   optionalMap("More annotations for the pod." + change),
		"tolerations": optionalObjects("Taints that the pod tolerates."+change, attributes{
			"key":      optionalText("The taint's key. With none and `Exists`, all taints."),
			"operator": optionalText("`Equal`, which is the default, or `Exists`."),
			"value":    optionalText("The taint's value, for `Equal`."),
			"effect":   optionalText("`NoSchedule`, `PreferNoSchedule` or `NoExecute`. The default is all three."),
		}),
		"volumes": optionalObjects("Volumes for the container that runs Python. One with no source is an empty folder."+shared, attributes{
			"mount_path": schema.StringAttribute{MarkdownDescription: "Where it is mounted.", Required: true},
			"secret":     optionalText("The name of a Secret."),
			"config_map": optionalText("The name of a ConfigMap."),
			"claim":      optionalText("The name of a PersistentVolumeClaim."),
			"sub_path":   optionalText("Mount only this part of it."),
			"read_only":  schema.BoolAttribute{MarkdownDescription: "Whether writes are refused. Default `false`.", Optional: true},
		}),
		"env_from_secrets":   optionalList("Secrets whose keys become environment variables of Python. `env` wins over them." + shared),
		"image_pull_secrets": optionalList("Secrets with which nodes pull the image." + shared),
		"pod_patch": optionalText("A strategic merge patch of the whole Pod, in YAML or JSON, for all else. " +
			"It is applied last. " + containers + change),
	})
	return own
}

func clusterKubernetesAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: "Settings on Kubernetes and GKE. Those of a pod are the head's, unless they say that pools get them too.", Optional: true,
		Attributes: podAttributes("The containers are `head` and `scheduler`.", restarts,
			" Pools get them too. A change restarts the head and rolls the replicas.", attributes{
				"head_cores": schema.Float64Attribute{
					MarkdownDescription: "The cores that the scheduler asks for. Default `0.5`." + restarts, Optional: true,
					Validators: []validator.Float64{float64validator.AtLeast(0.001)},
				},
				"head_memory": optionalText("The scheduler's memory limit. Default `2GiB`." + restarts),
				"service_account": optionalText("An existing ServiceAccount for the head, which the provider binds to the head's Role. " +
					"The default is `dask-NAME-head`, which it makes." + restarts),
				"service_account_annotations": optionalMap("Annotations of `dask-NAME-worker`, the ServiceAccount that workers have by default, " +
					"as for Workload Identity." + live),
				"client_namespaces": optionalList("Other namespaces in which the head keeps a copy of the Secret `dask-NAME-client`." + live),
				"expose": schema.SingleNestedAttribute{
					MarkdownDescription: "Gives the scheduler an address outside Kubernetes. Terraform and `daskctl` need none." + live, Optional: true,
					Attributes: attributes{
						"type": schema.StringAttribute{MarkdownDescription: "`internal_load_balancer`, `node_port`, or `load_balancer`, which is public.", Required: true},
						"source_ranges": optionalList("The addresses that may connect, in CIDR form. A public load balancer needs them. " +
							"For an internal one the default is the private ranges."),
						"annotations": optionalMap("More annotations for the Service."),
					},
				},
			}),
	}
}

func poolKubernetesAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: "Settings of the replicas' pods on Kubernetes and GKE.", Optional: true,
		Attributes: podAttributes("The container is `worker`.", rolls, " They add to the cluster's."+rolls, attributes{
			"service_account": optionalText("An existing ServiceAccount for the workers. The default is `dask-CLUSTER-worker`, which has no rights." + rolls),
			"gpu_resource":    optionalText("The name under which pods ask for `gpus`. Default `nvidia.com/gpu`." + rolls),
		}),
	}
}

func poolGKEAttribute() schema.Attribute {
	const newNodes = " A change makes a new node pool and rolls the replicas onto it."
	return schema.SingleNestedAttribute{
		MarkdownDescription: "Settings on GKE. All but `spot` and `accelerator` need `machine_type`.", Optional: true,
		Attributes: attributes{
			"spot":         schema.BoolAttribute{MarkdownDescription: "Run on spot nodes. Default `false`." + rolls, Optional: true},
			"accelerator":  optionalText("The type of the pool's `gpus`, such as `nvidia-l4`." + rolls),
			"machine_type": optionalText("Gives the pool a tainted node pool of its own, which scales from zero and goes with the pool." + newNodes),
			"max_nodes":    positive("The most nodes in all zones together. Default `10`." + live),
			"accelerator_count": schema.Int64Attribute{
				MarkdownDescription: "The GPUs of each node. The default is `gpus`." + newNodes, Optional: true,
			},
			"gpu_driver":           optionalText("The driver that GKE installs: `default`, `latest` or `none`." + newNodes),
			"zones":                optionalList("The nodes' zones. The default is the cluster's." + newNodes),
			"disk_size":            optionalText("The size of each node's boot disk, to which workers spill." + newNodes),
			"disk_type":            optionalText("Its type, such as `pd-ssd`." + newNodes),
			"node_service_account": optionalText("The Google service account of the nodes, which pulls the image." + newNodes),
		},
	}
}
