//go:build linux

package kubernetes

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
)

// deletingTags makes a manifest's tags go with it, as in a real registry.
// The one of go-containerregistry would go on serving them.
func deletingTags(registry http.Handler) http.Handler {
	ask := func(method, path string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		registry.ServeHTTP(answer, httptest.NewRequest(method, path, nil))
		return answer
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		repository, digest, _ := strings.Cut(request.URL.EscapedPath(), "/manifests/")
		if request.Method == http.MethodDelete && strings.HasPrefix(digest, "sha256:") {
			var listing struct{ Tags []string }
			// An unknown repository has no tags, and the request itself gets the error.
			_ = json.NewDecoder(ask(http.MethodGet, repository+"/tags/list").Body).Decode(&listing)
			for _, tag := range listing.Tags {
				manifest := repository + "/manifests/" + url.PathEscape(tag)
				if ask(http.MethodHead, manifest).Header().Get("Docker-Content-Digest") == digest {
					ask(http.MethodDelete, manifest)
				}
			}
		}
		registry.ServeHTTP(w, request)
	})
}
