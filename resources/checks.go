package resources

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/daskform/terraform-provider-dask/internal/backend/batch/dialect"
	"github.com/daskform/terraform-provider-dask/internal/backend/batch/jobscript"
	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

// checkParent refuses at plan a parent's id that belongs to another backend.
func (b *base) checkParent(attribute string, id types.String, kind spec.Kind, diags *diag.Diagnostics) {
	if id.IsUnknown() {
		return
	}
	if _, _, err := b.backend.Resolve(id.ValueString(), kind); err != nil && !errors.Is(err, tf.ErrUnknownBackend) {
		diags.AddAttributeError(path.Root(attribute), "Invalid "+attribute, err.Error()+".")
	}
}

// checkBackend refuses at plan the settings that do not suit the provider's backend.
func (b *base) checkBackend(config tfsdk.Config, wanted spec.Spec, diags *diag.Diagnostics) {
	if b.backend.Site == nil {
		return
	}
	reportFaults(config, spec.CheckBackend(b.backend.Site.URL(), wanted), diags)
	if system := dialect.All[b.scheme()]; system != nil {
		reportFaults(config, jobscript.Check(system, wanted), diags)
	}
}

// scheme names the provider's backend, which must be known.
func (b *base) scheme() string {
	scheme, _, _ := strings.Cut(b.backend.Site.URL(), ":")
	return scheme
}

// unknownIn returns a test for whether any of some attributes is not wholly known yet.
func unknownIn(config tfsdk.Config, diags *diag.Diagnostics) func(...string) bool {
	var attributes map[string]tftypes.Value
	tf.Failed(diags, "Cannot read the configuration", config.Raw.As(&attributes))
	return func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return !attributes[name].IsFullyKnown() })
	}
}

// reportFaults shows each fault at its attribute, unless it rests on a value that is not known yet.
func reportFaults(config tfsdk.Config, faults []spec.Fault, diags *diag.Diagnostics) {
	unknown := unknownIn(config, diags)
	for _, fault := range faults {
		root, _, _ := strings.Cut(fault.Attribute, ".")
		if !unknown(root) && !unknown(fault.Related...) {
			diags.AddAttributeError(path.Root(root), "Invalid "+fault.Attribute, fault.Message+".")
		}
	}
}

// checkRuntimeVersion accepts only a daskd that is to be had: the provider's, or the one that is present.
func checkRuntimeVersion(configured, carried, present types.String, diags *diag.Diagnostics) bool {
	if configured.IsNull() || configured.IsUnknown() || configured == carried || configured == present {
		return true
	}
	diags.AddAttributeError(path.Root("runtime_version"), "Invalid runtime_version",
		fmt.Sprintf("This provider carries %s, not %s. Set that, or leave runtime_version out.", carried, configured))
	return false
}
