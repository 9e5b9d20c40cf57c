package tf

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Decode reads a nested attribute into the struct whose JSON names are its
// attributes' names. It is nil for null, and leaves out values that are not known yet.
func Decode[T any](object types.Object) *T {
	if object.IsNull() || object.IsUnknown() {
		return nil
	}
	value := new(T)
	data, err := json.Marshal(plain(object))
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(value)
	}
	if err != nil {
		panic(fmt.Sprintf("%T does not match its schema: %v", value, err))
	}
	return value
}

func plain(value attr.Value) any {
	fields := func(values map[string]attr.Value) map[string]any {
		converted := map[string]any{}
		for name, field := range values {
			if !field.IsNull() && !field.IsUnknown() {
				converted[name] = plain(field)
			}
		}
		return converted
	}
	switch value := value.(type) {
	case types.Object:
		return fields(value.Attributes())
	case types.Map:
		return fields(value.Elements())
	case types.List:
		items := []any{}
		for _, item := range value.Elements() {
			if !item.IsNull() && !item.IsUnknown() {
				items = append(items, plain(item))
			}
		}
		return items
	case types.Bool:
		return value.ValueBool()
	case types.Int64:
		return value.ValueInt64()
	case types.Float64:
		return value.ValueFloat64()
	default:
		return value.(types.String).ValueString()
	}
}

// Refreshed returns what is stored as a nested attribute. It keeps prior, with
// the user's way of writing nulls and empty values, while that means the same.
func Refreshed[T any](ctx context.Context, prior types.Object, stored *T) (types.Object, error) {
	before, err := json.Marshal(Decode[T](prior))
	if err != nil {
		return prior, err
	}
	data, err := json.Marshal(stored)
	if err != nil || bytes.Equal(data, before) {
		return prior, err
	}
	objectType := prior.Type(ctx)
	raw, err := tftypes.ValueFromJSONWithOpts(data, objectType.TerraformType(ctx), tftypes.ValueFromJSONOpts{})
	if err != nil {
		return prior, err
	}
	value, err := objectType.ValueFromTerraform(ctx, raw)
	if err != nil {
		return prior, err
	}
	return value.(types.Object), nil
}
