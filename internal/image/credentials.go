package image

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/google"
)

// keychain asks Docker's config and helpers, and then Google's credentials, which the library keeps to Google's hosts.
type keychain struct{}

func (k keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	return k.ResolveContext(context.Background(), target)
}

// ResolveContext bounds the wait without passing ctx on: helpers ignore it, and
// Google's keychain would keep it for every later refresh of its token.
func (keychain) ResolveContext(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	var found authn.Authenticator
	done := make(chan error, 1)
	go func() {
		var err error
		found, err = authn.NewMultiKeychain(authn.DefaultKeychain, google.Keychain).Resolve(target)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("reading Docker's credentials for %s: %w", target.RegistryStr(), err)
		}
		return found, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the credentials of %s: %w", target.RegistryStr(), ctx.Err())
	}
}

func loginHint(host string) string {
	if strings.HasSuffix("."+host, ".gcr.io") || strings.HasSuffix(host, ".pkg.dev") {
		return `log in with "gcloud auth application-default login"; an entry for ` + host + " in Docker's config takes precedence"
	}
	return fmt.Sprintf(`log in with "docker login %s"`, host)
}
