package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/cloud"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func (s *site) Inspect(ctx context.Context, cluster *spec.Cluster, pools []*spec.Pool) ([]spec.Problem, error) {
	c, err := s.connect(ctx, cluster.Name)
	if err != nil {
		return nil, err
	}
	fixtures := c.fixtures(cluster, nil)
	changes := make([]string, len(fixtures))
	err = each(fixtures, func(i int, f fixture) error {
		present, what := &unstructured.Unstructured{}, fmt.Sprintf("%s %s/%s", f.kind.Name, f.namespace, f.object.GetName())
		switch err := c.In(f.namespace).Get(ctx, f.kind, f.object.GetName(), present); {
		case errors.Is(err, backend.ErrNotFound):
			changes[i] = what + " is gone"
		case errors.Is(err, backend.ErrForbidden) && f.namespace != c.Namespace:
			// Whoever may only plan cannot read the client's Secret, there or here.
		case err != nil:
			return err
		case difference(f.object, present) != "":
			changes[i] = what + " has another " + difference(f.object, present)
		}
		return nil
	})
	var problems []spec.Problem
	if changes = slices.DeleteFunc(changes, func(change string) bool { return change == "" }); len(changes) > 0 {
		problems = []spec.Problem{{Code: spec.ObjectChanged, Message: strings.Join(changes, "; ")}}
	}
	if nodePools, able := s.host.(cloud.NodePools); able && err == nil {
		drift, err := nodePools.Drift(ctx, s.namespace, cluster.Name, pools)
		return append(problems, drift...), err
	}
	return problems, err
}

// difference names the first field that we set and that present has otherwise, or is "".
func difference(wanted metav1.Object, present *unstructured.Unstructured) string {
	var fields map[string]any
	if data, err := json.Marshal(wanted); err != nil || json.Unmarshal(data, &fields) != nil {
		return "form"
	}
	delete(fields, "status")
	return strings.TrimPrefix(firstDifference("", fields, present.Object), ".")
}

// firstDifference allows present more keys, such as defaults, but no more items in a list.
func firstDifference(path string, wanted, present any) string {
	switch wanted := wanted.(type) {
	case nil:
	case map[string]any:
		object, _ := present.(map[string]any)
		if strings.HasSuffix(path, ".selector") && len(object) != len(wanted) {
			return path
		}
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			if found := firstDifference(path+"."+key, wanted[key], object[key]); found != "" {
				return found
			}
		}
	case []any:
		list, _ := present.([]any)
		if len(list) != len(wanted) {
			return path
		}
		for i := range wanted {
			if firstDifference(path, wanted[i], list[i]) != "" {
				return path
			}
		}
	default:
		if fmt.Sprint(wanted) != fmt.Sprint(present) {
			return path
		}
	}
	return ""
}
