package image

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// ErrUnsuitable means that a base was read, and daskd cannot be added to it.
var ErrUnsuitable = errors.New("cannot be a base")

// architectures are those that daskd is built for, in the order of an image's index.
var architectures = []string{"amd64", "arm64"}

// Base is an image to add daskd to.
type Base struct {
	// Ref is pinned by digest.
	Ref       name.Digest
	platforms []platformImage
}

type platformImage struct {
	platform v1.Platform
	digest   v1.Hash
	image    v1.Image
}

// OpenBase reads a base's manifests. Its layers are read later, still under ctx.
func OpenBase(ctx context.Context, ref name.Reference) (*Base, error) {
	manifest, err := remote.Get(ref, options(ctx)...)
	var all []platformImage
	if err == nil {
		all, err = platformsOf(manifest)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, explain(ref.Context(), err))
	}
	base := &Base{Ref: ref.Context().Digest(manifest.Digest.String())}
	// Of several variants the lowest, such as amd64 beside amd64/v3, runs on most machines.
	slices.SortStableFunc(all, func(a, b platformImage) int { return strings.Compare(a.platform.Variant, b.platform.Variant) })
	for _, architecture := range architectures {
		if i := slices.IndexFunc(all, func(p platformImage) bool {
			return p.platform.OS == "linux" && p.platform.Architecture == architecture
		}); i >= 0 {
			base.platforms = append(base.platforms, all[i])
		}
	}
	if len(base.platforms) == 0 {
		return nil, fmt.Errorf("%s %w: daskd needs linux/amd64 or linux/arm64, and it has %s", ref, ErrUnsuitable, describe(all))
	}
	return base, nil
}

func describe(all []platformImage) string {
	var names []string
	for _, p := range all {
		if text := p.platform.String(); text != "" {
			names = append(names, text)
		}
	}
	if len(names) == 0 {
		return "no image that names its platform"
	}
	return strings.Join(names, ", ")
}

func platformsOf(manifest *remote.Descriptor) ([]platformImage, error) {
	switch {
	case manifest.MediaType.IsIndex():
		index, err := manifest.ImageIndex()
		if err != nil {
			return nil, err
		}
		return platformsOfIndex(index)
	case manifest.MediaType.IsImage():
		image, err := manifest.Image()
		if err != nil {
			return nil, err
		}
		return withPlatform(image, manifest.Descriptor)
	}
	return nil, nil
}

func platformsOfIndex(index v1.ImageIndex) ([]platformImage, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var all []platformImage
	for _, entry := range manifest.Manifests {
		found, err := platformsOfEntry(index, entry)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func platformsOfEntry(index v1.ImageIndex, entry v1.Descriptor) ([]platformImage, error) {
	switch {
	case entry.MediaType.IsIndex():
		nested, err := index.ImageIndex(entry.Digest)
		if err != nil {
			return nil, err
		}
		return platformsOfIndex(nested)
	// An attestation speaks of the base's digests, so it would be false of ours.
	case !entry.MediaType.IsImage() || entry.Annotations["vnd.docker.reference.type"] == "attestation-manifest":
		return nil, nil
	// Mirrors often hold only some of an index's images, so one that is not needed is not fetched.
	case entry.Platform != nil && (entry.Platform.OS != "linux" || !slices.Contains(architectures, entry.Platform.Architecture)):
		return []platformImage{{platform: *entry.Platform}}, nil
	}
	image, err := index.Image(entry.Digest)
	if err != nil {
		return nil, err
	}
	return withPlatform(image, entry)
}

// withPlatform returns nothing for an artifact, such as a Helm chart.
func withPlatform(image v1.Image, entry v1.Descriptor) ([]platformImage, error) {
	manifest, err := image.Manifest()
	if err != nil || !manifest.Config.MediaType.IsConfig() {
		return nil, err
	}
	if entry.Platform == nil {
		config, err := image.ConfigFile()
		if err != nil || config.Platform() == nil {
			return nil, err
		}
		entry.Platform = config.Platform()
	}
	return []platformImage{{platform: *entry.Platform, digest: entry.Digest, image: image}}, nil
}
