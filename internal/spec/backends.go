package spec

import (
	"errors"
	"fmt"
	"strings"
)

// The schemes of ids, one for each backend. Any other is a batch system's.
const (
	Local      = "local"
	Kubernetes = "kubernetes"
	GKE        = "gke"
	YARN       = "yarn"
)

// CheckBackend lists the settings that a backend needs and lacks, or would ignore.
func CheckBackend(backendURL string, s Spec) []Fault {
	scheme, _, _ := strings.Cut(backendURL, ":")
	hasPods := scheme == Kubernetes || scheme == GKE
	hasJobs := !hasPods && scheme != Local && scheme != YARN
	var f faults
	only := func(attribute string, set, applies bool) {
		if set && !applies {
			f.check(attribute, fmt.Errorf("it does not apply to the %s backend; leave it out", scheme))
		}
	}
	switch s := s.(type) {
	case *Cluster:
		only("image", s.Image != "", hasPods)
		only("kubernetes", s.Kubernetes != nil, hasPods)
		only("batch", s.Batch != nil, hasJobs)
		only("yarn", s.YARN != nil, scheme == YARN)
		if hasPods && s.Image == "" {
			f.check("image", errors.New("pods need one; set it to the ref of a dask_image"))
		}
	case *Pool:
		only("image", s.Image != "", hasPods)
		only("kubernetes", s.Kubernetes != nil, hasPods)
		only("batch", s.Batch != nil, hasJobs)
		only("gke", s.GKE != nil, scheme == GKE)
		only("yarn", s.YARN != nil, scheme == YARN)
	}
	return f
}

func checkImage(image string) error {
	if strings.ContainsAny(image, " \t\r\n") || strings.Contains(image, "://") {
		return fmt.Errorf(`%q is not an image; write it like "registry.example/team/dask:1", with no scheme or white space`, image)
	}
	return nil
}
