package tf

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// blamed names the attribute behind a problem, where the code leaves no doubt.
var blamed = map[spec.Code]string{
	spec.PythonMissing: "python", spec.DaskMissing: "python", spec.VersionMismatch: "python",
	spec.DaskdMissing: "image", spec.ImagePullFailed: "image",
	spec.MemoryTooSmall: "memory", spec.PortUnavailable: "scheduler_port",
}

// Failed adds err, if there is one, and reports whether there was.
func Failed(diags *diag.Diagnostics, summary string, err error) bool {
	if err == nil {
		return false
	}
	problem, isProblem := errors.AsType[spec.Problem](err)
	if !isProblem {
		diags.AddError(summary, err.Error())
		return true
	}
	summary += ": " + problem.Summary()
	detail := problem.Detail()
	if err.Error() != problem.Error() {
		detail = err.Error()
	}
	if attribute, known := blamed[problem.Code]; known {
		diags.AddAttributeError(path.Root(attribute), summary, detail)
	} else {
		diags.AddError(summary, detail)
	}
	return true
}

// Warn shows problems as warnings.
func Warn(diags *diag.Diagnostics, cluster string, problems []spec.Problem) {
	for _, problem := range problems {
		summary := fmt.Sprintf("Dask cluster %q: %s", cluster, problem.Summary())
		if problem.Replica != "" {
			// Terraform shows only the first of warnings that share a summary.
			summary += ", replica " + problem.Replica
		}
		diags.AddWarning(summary, problem.Detail())
	}
}

// Check is a validator of string attributes that calls a function on known values.
type Check func(string) error

// IDOf accepts the id of one kind of object.
func IDOf(kind spec.Kind) Check {
	return func(text string) error {
		_, err := ParseID(text, kind)
		return err
	}
}

// Description implements validator.Describer.
func (Check) Description(context.Context) string { return "must be well formed" }

// MarkdownDescription implements validator.Describer.
func (c Check) MarkdownDescription(ctx context.Context) string { return c.Description(ctx) }

// ValidateString implements validator.String.
func (c Check) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if err := c(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid "+req.Path.String(), err.Error()+".")
	}
}
