package image

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Pushed is an image that Build made, as a registry has it.
type Pushed struct {
	ref       name.Digest
	manifest  *v1.IndexManifest
	platforms []platformImage
}

// OpenPushed reads an image's manifests. It returns ErrNotFound if that of any platform is gone.
func OpenPushed(ctx context.Context, ref name.Digest) (*Pushed, error) {
	pushed := &Pushed{ref: ref}
	if err := pushed.read(ctx); err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, explain(ref.Context(), err))
	}
	if pushed.manifest == nil || pushed.manifest.Annotations[versionAnnotation] == "" {
		return nil, fmt.Errorf("%s is not an image that dask_image or daskctl image made", ref)
	}
	return pushed, nil
}

func (p *Pushed) read(ctx context.Context) error {
	found, err := remote.Get(p.ref, options(ctx)...)
	if err != nil || !found.MediaType.IsIndex() {
		return err
	}
	index, err := found.ImageIndex()
	if err != nil {
		return err
	}
	if p.manifest, err = index.IndexManifest(); err != nil {
		return err
	}
	p.platforms, err = platformsOfIndex(index)
	return err
}

// BuiltOn reports whether the image has the very platforms that a build on base would take.
func (p *Pushed) BuiltOn(base *Base) bool {
	return slices.EqualFunc(p.manifest.Manifests, base.platforms, func(entry v1.Descriptor, from platformImage) bool {
		return entry.Annotations[baseAnnotation] == from.digest.String()
	})
}

// Daskd returns the daskd in the image, which may be one that no installed provider carries any more.
func (p *Pushed) Daskd() Daskd {
	version := p.manifest.Annotations[versionAnnotation]
	return Daskd{version, func(architecture string) ([]byte, error) {
		i := slices.IndexFunc(p.platforms, func(have platformImage) bool { return have.platform.Architecture == architecture })
		if i < 0 {
			return nil, fmt.Errorf("%s has no daskd %s for linux/%s", p.ref, version, architecture)
		}
		var binary []byte
		layers, err := p.platforms[i].image.Layers()
		if err == nil {
			binary, err = binaryIn(layers[len(layers)-1])
		}
		if err != nil {
			return nil, fmt.Errorf("reading daskd from %s: %w", p.ref, explain(p.ref.Context(), err))
		}
		return binary, nil
	}}
}
