package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/providervalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/shell"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
)

type attributes = map[string]schema.Attribute

func optional(description string) schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: description, Optional: true}
}

func required(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Required: true}
}

func secret(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Optional: true, Sensitive: true}
}

func backendAttribute(description string, nested attributes) schema.Attribute {
	return schema.SingleNestedAttribute{MarkdownDescription: description, Optional: true, Attributes: nested}
}

func batchAttribute(system string) schema.Attribute {
	return backendAttribute("Run clusters as jobs of "+dialect.All[system].Syntax().Title+".", attributes{
		"state_dir": optional("The folder that holds each cluster's specs, keys, logs and `daskd`. Login and compute nodes must share it. " +
			"Default `" + batch.DefaultStateDir(system) + "`."),
		"ssh": schema.SingleNestedAttribute{
			MarkdownDescription: "The way to a login node, through your own `ssh` and its config. Without it, this machine is the login node.", Optional: true,
			Attributes: attributes{
				"host":        required("Its name or address, or a `Host` of your SSH config. Its key must be known."),
				"user":        optional("The user to log in as. The default is that of `ssh`."),
				"port":        schema.Int64Attribute{MarkdownDescription: "The port. The default is that of `ssh`.", Optional: true},
				"config_file": optional("An SSH config to read in place of your own. The default is `$" + shell.ConfigVariable + "`, which `daskctl` reads too."),
			},
		},
	})
}

// ConfigValidators allows one backend at most.
func (p *Provider) ConfigValidators(ctx context.Context) []provider.ConfigValidator {
	var described provider.SchemaResponse
	p.Schema(ctx, provider.SchemaRequest{}, &described)
	var backends []path.Expression
	for _, name := range slices.Sorted(maps.Keys(described.Schema.Attributes)) {
		backends = append(backends, path.MatchRoot(name))
	}
	return []provider.ConfigValidator{providervalidator.Conflicting(backends...)}
}

// Schema implements provider.Provider.
func (*Provider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	endpoint := optional("`dns`, `public` or `private`. The default is the first of those that admits users.")
	endpoint.Validators = []validator.String{stringvalidator.OneOf("dns", "public", "private")}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Runs Dask clusters on at most one backend. With none set, it uses `local` and its default `state_dir`.",
		Attributes: attributes{
			"local": backendAttribute("Run clusters as processes on this machine, which must be Linux or macOS.", attributes{
				"state_dir": optional("The folder that holds each cluster's specs, keys, logs and spilled data. " +
					"The default is `$XDG_STATE_HOME/dask`, or `~/.local/state/dask`."),
			}),

			"kubernetes": backendAttribute("Run clusters as pods. With nothing set, it finds the cluster as `kubectl` does.", attributes{
				"config_path":            optional("A kubeconfig file. The default is `$KUBECONFIG`, or `~/.kube/config`."),
				"config_context":         optional("A context in it. The default is the current one."),
				"namespace":              optional("An existing namespace. The default is the context's, or `default`."),
				"host":                   optional("The API server's URL. With it, no kubeconfig is read unless `config_path` or `config_context` is set."),
				"cluster_ca_certificate": optional("The API server's CA, in PEM."),
				"tls_server_name":        optional("The name in the API server's certificate, if that is not the host's."),
				"proxy_url":              optional("A proxy through which to reach the API server."),
				"token":                  secret("A bearer token. It is not refreshed, so prefer `exec` for one that expires."),
				"client_certificate":     optional("A client certificate, in PEM."),
				"client_key":             secret("Its key, in PEM."),
				"exec": schema.SingleNestedAttribute{
					MarkdownDescription: "A command that prints credentials, as in a kubeconfig. It is run again when they expire.", Optional: true,
					Attributes: attributes{
						"command":     required("The program."),
						"args":        schema.ListAttribute{MarkdownDescription: "Its arguments.", Optional: true, ElementType: types.StringType},
						"env":         schema.MapAttribute{MarkdownDescription: "More environment variables for it.", Optional: true, ElementType: types.StringType},
						"api_version": optional("The version of what it prints. Default `client.authentication.k8s.io/v1beta1`."),
					},
				},
			}),

			"gke": backendAttribute("Run clusters as pods on GKE. It looks up the endpoint and refreshes tokens as it needs them.", attributes{
				"project":                     required("The Google Cloud project."),
				"location":                    required("The GKE cluster's region or zone."),
				"cluster":                     required("Its name."),
				"namespace":                   optional("An existing namespace. Default `default`."),
				"endpoint":                    endpoint,
				"credentials":                 secret("A key's JSON, or its path. The default is what the Google provider would use."),
				"access_token":                secret("A token in place of credentials. It is not refreshed."),
				"impersonate_service_account": optional("A Google service account to act as."),
			}),

			"yarn": backendAttribute("Run each cluster as an application of Hadoop YARN. With nothing set, it finds Hadoop through `$"+hadoop.ConfVariable+"`.", attributes{
				"resource_manager": optional("The ResourceManager's web address, such as `http://master:8088`. Separate several with commas."),
				"webhdfs":          optional("The web address of the NameNode of the default file system, such as `http://master:9870`. Separate several with commas."),
				"conf_dir":         optional("The folder of Hadoop's settings. Unless both addresses are set, the default is `$" + hadoop.ConfVariable + "`."),
				"user": optional("Hadoop's name for you. The default is the first part of your principal if `keytab` is set or Hadoop's settings name Kerberos, " +
					"and otherwise `$" + yarn.UserVariable + "` or your login."),
				"staging_dir": optional("The folder on HDFS that holds each cluster's specs, keys and uploads. Default `/user/USER/.dask`."),
				"keytab":      optional("A keytab to log in with when Hadoop asks for Kerberos. The default is `$" + yarn.KeytabVariable + "`, or else the ticket that `kinit` left."),
				"principal":   optional("Which of the keytab's principals to use. The default is its first."),
				"ca_file":     optional("Certificates in PEM to trust for HTTPS, beside the system's. The default is `$" + yarn.CAVariable + "`."),
			}),
		},
	}
	for system := range dialect.All {
		resp.Schema.Attributes[system] = batchAttribute(system)
	}
}
