// Package image adds daskd to container images, with no Docker daemon.
// The same base and the same binaries always give the same digest.
package image

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/progress"
)

// Path is where an image has daskd.
const Path = "/usr/local/bin/daskd"

const (
	// versionAnnotation is on the index.
	versionAnnotation = "io.github.daskform.daskd.version"
	// baseAnnotation is on each entry of the index. It names that platform's base and not the base's
	// index, so that a new attestation or another platform in the base does not change our digest.
	baseAnnotation = "org.opencontainers.image.base.digest"
)

// Daskd is one version's binaries for Linux.
type Daskd struct {
	Version string
	binary  func(architecture string) ([]byte, error)
}

// Packaged returns the daskd in a provider's package.
func Packaged(runtime backend.Runtime) Daskd {
	return Daskd{runtime.Version, func(architecture string) ([]byte, error) { return runtime.Binary("linux", architecture) }}
}

// Image is a built image: an OCI index, even of one platform, so that a node of another refuses it by name.
type Image struct {
	index  v1.ImageIndex
	digest v1.Hash
}

// In returns the image's name in a repository, pinned by digest.
func (i *Image) In(repository name.Repository) name.Digest {
	return repository.Digest(i.digest.String())
}

// Build adds daskd to each of a base's platforms. It downloads the base's layers, and writes nothing.
func Build(base *Base, daskd Daskd) (*Image, error) {
	waiting := progress.For("the image to be built")
	defer waiting.End()
	index := mutate.Annotations(empty.Index, map[string]string{versionAnnotation: daskd.Version}).(v1.ImageIndex)
	for _, from := range base.platforms {
		waiting.Note("adding daskd for %s", from.platform)
		binary, err := daskd.binary(from.platform.Architecture)
		if err != nil {
			return nil, err
		}
		image, err := addBinary(from.image, binary, daskd.Version)
		if err != nil {
			return nil, fmt.Errorf("%s for %s: %w", base.Ref, from.platform, explain(base.Ref.Context(), err))
		}
		entry := v1.Descriptor{Platform: &from.platform}
		if from.digest != (v1.Hash{}) {
			entry.Annotations = map[string]string{baseAnnotation: from.digest.String()}
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: entry})
	}
	digest, err := index.Digest()
	return &Image{index, digest}, err
}

func addBinary(base v1.Image, binary []byte, version string) (v1.Image, error) {
	below, err := base.Layers()
	if err != nil {
		return nil, err
	}
	layer, err := daskdLayer(binary, below)
	if err != nil {
		return nil, err
	}
	return extend(base, layer, "add daskd "+version)
}

// BuildBare returns an image of daskd and nothing else, for COPY --from.
func BuildBare(daskd Daskd) (*Image, error) {
	var nothing Base
	for _, architecture := range architectures {
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
			OS: "linux", Architecture: architecture, Created: v1.Time{Time: epoch},
			RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Entrypoint: []string{Path}},
		})
		if err != nil {
			return nil, err
		}
		nothing.platforms = append(nothing.platforms, platformImage{platform: v1.Platform{OS: "linux", Architecture: architecture}, image: image})
	}
	return Build(&nothing, daskd)
}

// Assemble adds a package's daskd to the named base. With no base, the image is daskd alone.
func Assemble(ctx context.Context, base string, runtime backend.Runtime) (*Image, error) {
	if base == "" {
		return BuildBare(Packaged(runtime))
	}
	from, err := ParseBase(base)
	if err != nil {
		return nil, err
	}
	opened, err := OpenBase(ctx, from)
	if err != nil {
		return nil, err
	}
	return Build(opened, Packaged(runtime))
}
