//go:build linux

package kubernetes

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const apiURL = "https://127.0.0.1:6443"

// apiClient reads from the API server as its admin.
type apiClient struct{ http *http.Client }

func newAPIClient(trust *tls.Config) apiClient {
	return apiClient{&http.Client{Transport: &http.Transport{TLSClientConfig: trust}, Timeout: 5 * time.Second}}
}

// get decodes the answer into object, unless that is nil.
func (a apiClient) get(ctx context.Context, path string, object any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, apiURL+path, nil)
	if err != nil {
		return err
	}
	response, err := a.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s: %s", path, response.Status, body)
	case object == nil:
		return nil
	}
	return json.Unmarshal(body, object)
}

// has is a check that all the paths answer.
func (a apiClient) has(paths ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, path := range paths {
			if err := a.get(ctx, path, nil); err != nil {
				return err
			}
		}
		return nil
	}
}
