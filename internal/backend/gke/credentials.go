package gke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/option"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

const cloudPlatformScope = "https://www.googleapis.com/auth/cloud-platform"

// Without the e-mail scope, RBAC knows a service account only by its number.
var tokenScopes = []string{cloudPlatformScope, "https://www.googleapis.com/auth/userinfo.email"}

// newTokens takes no context, because tokens are refreshed long after the call that first needed one.
func newTokens(config Config) (oauth2.TokenSource, error) {
	tokens, err := ownTokens(config)
	if err == nil && config.ImpersonateServiceAccount != "" {
		tokens, err = impersonate(tokens, config.ImpersonateServiceAccount)
	}
	if err != nil {
		return nil, err
	}
	return explainedTokens{tokens}, nil
}

func ownTokens(config Config) (oauth2.TokenSource, error) {
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: callTimeout})
	switch {
	case config.AccessToken != "":
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: strings.TrimSpace(config.AccessToken)}), nil
	case config.Credentials != "":
		tokens, err := keyTokens(ctx, strings.TrimSpace(config.Credentials))
		if err != nil {
			return nil, fmt.Errorf("credentials, or GOOGLE_CREDENTIALS, must be a Google key's JSON or a path to it: %w", err)
		}
		return tokens, nil
	}
	tokens, err := google.DefaultTokenSource(ctx, tokenScopes...)
	if err != nil {
		return nil, fmt.Errorf("found no Google credentials; run gcloud auth application-default login, or set GOOGLE_CREDENTIALS: %w", err)
	}
	return tokens, nil
}

func keyTokens(ctx context.Context, keyOrPath string) (oauth2.TokenSource, error) {
	key, err := readKey(keyOrPath)
	if err != nil {
		return nil, err
	}
	var header struct{ Type google.CredentialsType }
	if err := json.Unmarshal(key, &header); err != nil {
		return nil, err
	}
	credentials, err := google.CredentialsFromJSONWithType(ctx, key, header.Type, tokenScopes...)
	if err != nil {
		return nil, err
	}
	return credentials.TokenSource, nil
}

func readKey(keyOrPath string) ([]byte, error) {
	if strings.HasPrefix(keyOrPath, "{") {
		return []byte(keyOrPath), nil
	}
	key, err := os.ReadFile(backend.ExpandHome(keyOrPath))
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return nil, failed.Err // The path may be a key in another encoding, so it is never printed.
	}
	return key, err
}

func authorized(tokens oauth2.TokenSource) *http.Client {
	return &http.Client{Transport: &oauth2.Transport{Source: tokens}}
}

// impersonation calls the API itself, since the library's own token source has no timeout and a fixed endpoint.
type impersonation struct {
	accounts *iamcredentials.ProjectsServiceAccountsService
	email    string
}

func impersonate(own oauth2.TokenSource, email string) (oauth2.TokenSource, error) {
	service, err := iamcredentials.NewService(context.Background(), option.WithHTTPClient(authorized(own)),
		option.WithEndpoint(serviceURL("GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT", "https://iamcredentials.googleapis.com")+"/"))
	if err != nil {
		return nil, fmt.Errorf("impersonating %s: %w", email, err)
	}
	return oauth2.ReuseTokenSource(nil, impersonation{service.Projects.ServiceAccounts, email}), nil
}

func (i impersonation) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	request := &iamcredentials.GenerateAccessTokenRequest{Scope: tokenScopes}
	answer, err := i.accounts.GenerateAccessToken("projects/-/serviceAccounts/"+i.email, request).Context(ctx).Do()
	if err != nil {
		return nil, fmt.Errorf("impersonating %s, which needs roles/iam.serviceAccountTokenCreator on it: %w", i.email, explain(err))
	}
	expiry, err := time.Parse(time.RFC3339, answer.ExpireTime)
	if err != nil {
		return nil, fmt.Errorf("impersonating %s: %w", i.email, err)
	}
	return &oauth2.Token{AccessToken: answer.AccessToken, Expiry: expiry}, nil
}

// explainedTokens tells a failure to get a token from a failure of the call that needed it.
type explainedTokens struct{ source oauth2.TokenSource }

func (e explainedTokens) Token() (*oauth2.Token, error) {
	token, err := e.source.Token()
	if err != nil {
		return nil, tokenError{err}
	}
	return token, nil
}

type tokenError struct{ cause error }

func (e tokenError) Error() string { return "getting a Google access token: " + e.cause.Error() }
func (e tokenError) Unwrap() error { return e.cause }
