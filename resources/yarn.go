package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const resubmits = " A change replaces the application, and so restarts the head and replaces the replicas."

func clusterYARNAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: "Settings on YARN. Each file is a path on this machine, which is uploaded once for each content, or starts with `hdfs:///`.", Optional: true,
		Attributes: attributes{
			"queue":       optionalText("The queue of the head and all replicas. The default is the site's." + resubmits),
			"node_label":  optionalText("The label of the nodes on which the head may run. Pools have their own." + resubmits),
			"head_cores":  positive("The cores of the head's container. Default `1`." + resubmits),
			"head_memory": optionalText("The memory of the head's container. Default `" + string(spec.DefaultHeadMemory) + "`." + resubmits),
			"port_range":  optionalText("The ports from which the head takes its two, such as `9000-9100`. The default is any." + resubmits),
			"environment": optionalText("An archive from conda-pack or venv-pack. Each container activates it, so that `python` is its interpreter by default." + resubmits),
			"files":       optionalMap("Files for each container's working folder, by the name that they get there." + resubmits),
			"archives":    optionalMap("The same for archives, each of which is unpacked into a folder of that name." + resubmits),
			"keytab": optionalText("Under Kerberos, a keytab whose first principal is the user's. With it the head logs in by itself, " +
				"and so outlives the HDFS token that it starts with." + resubmits),
		},
	}
}

func poolYARNAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: "Settings of the replicas' containers on YARN.", Optional: true,
		Attributes: attributes{"node_label": optionalText("The label of the nodes on which they may run. The default is the queue's." + rolls)},
	}
}
