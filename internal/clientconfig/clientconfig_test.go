package clientconfig

import (
	"strings"
	"testing"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

func TestNoSettingsLeaveDaskToMakeUpADashboardLink(t *testing.T) {
	_, mounted := Files("/etc/dask", &backend.Access{})
	for name, settings := range map[string]Settings{"inline": Inline(&backend.Access{}), "mounted": mounted} {
		text, err := settings.YAML()
		if err != nil || !strings.Contains(string(text), "link: run daskctl dashboard for a link") {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
}
