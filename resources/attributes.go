package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"

	"github.com/daskform/terraform-provider-dask/internal/spec"
	"github.com/daskform/terraform-provider-dask/internal/tf"
)

// Each description ends with what a change to its attribute does.
const (
	live     = " A change is live."
	rolls    = " A change rolls the replicas."
	restarts = " A change restarts the head."
	replaces = " A change replaces the resource."
)

// The values of health, beside problem codes.
const (
	healthy = "ok"
	// unfinished is a create or delete that was cut short.
	unfinished = "unfinished"
)

func idAttribute() schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: "A URL that names the backend and this object, and holds no secret. Import and `daskctl` take it.",
		Computed:            true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
	}
}

func nameAttribute(description string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description + " Up to 40 lower-case letters, digits and hyphens, starting with a letter." + replaces,
		Required:            true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
	}
}

func parentAttribute(kind spec.Kind, description string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description + replaces, Required: true,
		Validators:    []validator.String{tf.IDOf(kind)},
		PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
	}
}

// healthAttribute turns drift that no other attribute shows into an update:
// Read sets it to a problem's code, and every plan asks for "ok".
func healthAttribute(when string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: "`ok`, or the code of the problem when " + when + ". Any value but `ok` plans a repair.",
		Computed:            true, Default: stringdefault.StaticString(healthy),
	}
}

func health(meta spec.Meta, problems []spec.Problem) types.String {
	if failure := spec.FirstFailure(problems); failure != nil {
		return types.StringValue(string(failure.Code))
	}
	if meta.Deleting || !meta.CreateBeat.IsZero() {
		return types.StringValue(unfinished)
	}
	return types.StringValue(healthy)
}

func textAttribute[T ~string](description string, fallback T, change string) schema.StringAttribute {
	return schema.StringAttribute{
		MarkdownDescription: description + " Default `" + string(fallback) + "`." + change,
		Optional:            true, Computed: true, Default: stringdefault.StaticString(string(fallback)),
	}
}

// timeoutsAttribute takes a description for each operation that has a timeout.
// The framework's module for these would refuse spellings such as "01:30:00".
func timeoutsAttribute(descriptions map[string]string) schema.Attribute {
	operations := attributes{}
	for operation, description := range descriptions {
		operations[operation] = schema.StringAttribute{
			MarkdownDescription: description, Optional: true, Validators: []validator.String{tf.Duration},
		}
	}
	return schema.SingleNestedAttribute{
		MarkdownDescription: "How long each operation may wait." + live, Optional: true, Attributes: operations,
	}
}

type attributes = map[string]schema.Attribute

func optionalText(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Optional: true}
}

func optionalMap(description string) schema.Attribute {
	return schema.MapAttribute{MarkdownDescription: description, Optional: true, ElementType: types.StringType}
}

func optionalList(description string) schema.Attribute {
	return schema.ListAttribute{MarkdownDescription: description, Optional: true, ElementType: types.StringType}
}

func optionalObjects(description string, row attributes) schema.Attribute {
	return schema.ListNestedAttribute{MarkdownDescription: description, Optional: true, NestedObject: schema.NestedAttributeObject{Attributes: row}}
}

func positive(description string) schema.Attribute {
	return schema.Int64Attribute{MarkdownDescription: description, Optional: true, Validators: []validator.Int64{int64validator.AtLeast(1)}}
}
