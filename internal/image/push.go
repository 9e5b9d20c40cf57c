package image

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/progress"
)

// Publish pushes what Assemble gives, and returns its name pinned by digest.
func Publish(ctx context.Context, base, repository string, runtime backend.Runtime) (string, error) {
	to, err := ParseRepository(repository)
	if err != nil {
		return "", err
	}
	image, err := Assemble(ctx, base, runtime)
	if err != nil {
		return "", err
	}
	if err := image.Push(ctx, to); err != nil {
		return "", err
	}
	return image.In(to).Name(), nil
}

// Push uploads what a repository lacks of the image. It moves no tag and deletes nothing.
func (i *Image) Push(ctx context.Context, repository name.Repository) error {
	if err := i.push(ctx, repository); err != nil {
		return fmt.Errorf("pushing to %s: %w", repository, explain(repository, err))
	}
	return nil
}

func (i *Image) push(ctx context.Context, repository name.Repository) error {
	waiting := progress.For("the push to %s", repository)
	defer waiting.End()
	// It is never closed: after a failure, the library may still send on it.
	updates, pushed := make(chan v1.Update, 1024), make(chan struct{})
	defer close(pushed)
	go func() {
		for {
			select {
			case update := <-updates:
				waiting.Moved(update.Complete, update.Total)
			case <-pushed:
				return
			}
		}
	}()
	pusher, err := remote.NewPusher(append(options(ctx), remote.WithProgress(updates))...)
	if err != nil {
		return err
	}
	manifest, err := i.index.IndexManifest()
	if err != nil {
		return err
	}
	// The library takes an index that exists for whole, so each platform is pushed by itself.
	for _, entry := range manifest.Manifests {
		image, err := i.index.Image(entry.Digest)
		if err != nil {
			return err
		}
		if err := pushTagged(ctx, pusher, repository, entry.Digest, image); err != nil {
			return err
		}
	}
	return pushTagged(ctx, pusher, repository, i.digest, i.index)
}

func pushTagged(ctx context.Context, pusher *remote.Pusher, repository name.Repository, digest v1.Hash, manifest remote.Taggable) error {
	if err := pusher.Push(ctx, repository.Digest(digest.String()), manifest); err != nil {
		return err
	}
	tag := repository.Tag(tagFor(digest))
	err := pusher.Push(ctx, tag, manifest)
	if err != nil {
		// Where tags are immutable, another push of the same image may have come first.
		if now, unread := Resolve(ctx, tag); unread == nil && now.DigestStr() == digest.String() {
			return nil
		}
	}
	return err
}

// tagFor keeps a manifest from being collected as untagged. Made of the digest, it never has to move.
func tagFor(digest v1.Hash) string { return "daskd-" + digest.Hex }
