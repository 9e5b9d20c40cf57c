package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/daskform/terraform-provider-dask/internal/version"
)

var (
	// ErrNotFound is a registry's own word that it has no such image.
	ErrNotFound = errors.New("not found")
	// ErrDenied is a refusal of the credentials. Some registries also answer so for a repository that does not exist.
	ErrDenied = errors.New("access denied")
)

func options(ctx context.Context) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx), remote.WithAuthFromKeychain(keychain{}), remote.WithUserAgent("terraform-provider-dask/" + version.Version),
	}
}

// explain sorts a registry's answer into ErrNotFound, ErrDenied and the rest, and says what to do.
func explain(repository name.Repository, err error) error {
	answer, ok := errors.AsType[*transport.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("timed out: %w", err)
	case !ok:
		return err
	case answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w: %w; check that the repository exists, and %s", ErrDenied, err, loginHint(repository.RegistryStr()))
	// A 404 from a token service, or one with no error code as a proxy sends it, says nothing of the image.
	case answer.StatusCode == http.StatusNotFound && len(answer.Errors) > 0 &&
		answer.Request != nil && strings.Contains(answer.Request.URL.Path, "/manifests/"):
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return err
}

// Resolve returns the digest that a name stands for now.
func Resolve(ctx context.Context, ref name.Reference) (name.Digest, error) {
	if pinned, ok := ref.(name.Digest); ok {
		return ref.Context().Digest(pinned.DigestStr()), nil
	}
	// HEAD does not count against Docker Hub's pull limit, but only GET says why it failed.
	if head, err := remote.Head(ref, append(options(ctx), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))...); err == nil {
		return ref.Context().Digest(head.Digest.String()), nil
	}
	manifest, err := remote.Get(ref, options(ctx)...)
	if err != nil {
		return name.Digest{}, fmt.Errorf("reading %s: %w", ref, explain(ref.Context(), err))
	}
	return ref.Context().Digest(manifest.Digest.String()), nil
}
