package tf

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// Duration accepts each spelling that the provider's other durations do.
var Duration Check = func(text string) error {
	_, err := spec.Duration(text).Parse()
	return err
}

// Timeout reads one operation's entry of a timeouts attribute.
func Timeout(timeouts types.Object, operation string, fallback time.Duration) time.Duration {
	if value, ok := timeouts.Attributes()[operation].(types.String); ok && !value.IsNull() {
		return spec.Duration(value.ValueString()).Value()
	}
	return fallback
}
