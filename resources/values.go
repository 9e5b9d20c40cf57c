package resources

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// text returns a configured string, or the default that a plan would give it.
func text[T ~string](value types.String, fallback T) T {
	if value.IsNull() || value.IsUnknown() {
		return fallback
	}
	return T(value.ValueString())
}

// whole is text for whole numbers.
func whole(value types.Int64, fallback int) int {
	if value.IsNull() || value.IsUnknown() {
		return fallback
	}
	return int(value.ValueInt64())
}

// softwareModel is the part that a cluster and a pool have alike.
type softwareModel struct {
	Python types.String `tfsdk:"python"`
	Env    types.Map    `tfsdk:"env"`
	Config types.Map    `tfsdk:"config"`
	Image  types.String `tfsdk:"image"`
}

func (m *softwareModel) software(defaultPython string) spec.Software {
	return spec.Software{
		Python: text(m.Python, defaultPython),
		Env:    goMap(m.Env, types.String.ValueString), Config: goMap(m.Config, types.String.ValueString),
	}
}

func (m *softwareModel) refresh(stored spec.Software, image string) {
	m.Python, m.Image = refreshText(m.Python, stored.Python), refreshText(m.Image, image)
	m.Env = refreshMap(m.Env, stored.Env, types.String.ValueString, types.StringValue)
	m.Config = refreshMap(m.Config, stored.Config, types.String.ValueString, types.StringValue)
}

// refreshText keeps the user's way of writing no value, null or empty.
func refreshText(prior types.String, stored string) types.String {
	if prior.ValueString() == stored {
		return prior
	}
	return types.StringPointerValue(nonZero(stored))
}

func nonZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// goMap leaves out null elements, as Terraform does with null arguments.
func goMap[E attr.Value, T any](value types.Map, unwrap func(E) T) map[string]T {
	var plain map[string]T
	for key, element := range value.Elements() {
		if !element.IsNull() {
			if plain == nil {
				plain = map[string]T{}
			}
			plain[key] = unwrap(element.(E))
		}
	}
	return plain
}

// refreshMap keeps the user's way of writing a map, null or empty, while it means what is stored.
func refreshMap[E attr.Value, T comparable](prior types.Map, stored map[string]T, unwrap func(E) T, wrap func(T) E) types.Map {
	if maps.Equal(goMap(prior, unwrap), stored) {
		return prior
	}
	elements := map[string]attr.Value{}
	for key, value := range stored {
		elements[key] = wrap(value)
	}
	return types.MapValueMust(prior.ElementType(context.Background()), elements)
}
