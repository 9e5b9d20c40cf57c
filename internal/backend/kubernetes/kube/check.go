package kube

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// CheckPod lists what Kubernetes would refuse in a user's settings, as far as that can be known at plan.
func CheckPod(settings spec.Pod, clientNamespaces ...string) (faults []spec.Fault) {
	check := func(attribute, value string, messages ...string) {
		if len(messages) > 0 {
			faults = append(faults, spec.Fault{Attribute: "kubernetes." + attribute, Message: fmt.Sprintf("%q: %s", value, messages[0])})
		}
	}
	for attribute, labels := range map[string]map[string]string{"labels": settings.Labels, "node_selector": settings.NodeSelector} {
		for key, value := range labels {
			check(attribute, key, validation.IsQualifiedName(key)...)
			check(attribute, value, validation.IsValidLabelValue(value)...)
		}
	}
	for key := range settings.Annotations {
		check("annotations", key, validation.IsQualifiedName(strings.ToLower(key))...)
	}
	for attribute, names := range map[string][]string{
		"env_from_secrets": settings.EnvFromSecrets, "image_pull_secrets": settings.ImagePullSecrets, "client_namespaces": clientNamespaces,
	} {
		for _, name := range names {
			check(attribute, name, validation.IsDNS1123Subdomain(name)...)
		}
	}
	for _, t := range settings.Tolerations {
		if exists := t.Operator == string(corev1.TolerationOpExists); t.Key == "" && !exists || t.Value != "" && exists {
			check("tolerations", t.Key, `give a key and a value, or operator = "Exists" and no value`)
		}
	}
	for _, v := range settings.Volumes {
		if slices.Contains([]string{ScratchDir, LinkDir, LaunchDir}, path.Clean(v.MountPath)) {
			check("volumes", v.MountPath, "daskd has its own volume there; to spill to yours, mount it elsewhere and set temporary-directory in config")
		}
	}
	if _, err := Patch(&corev1.Pod{}, settings.Patch); err != nil {
		faults = append(faults, spec.Fault{Attribute: "kubernetes.pod_patch", Message: err.Error()})
	}
	return faults
}
