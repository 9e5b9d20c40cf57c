package image

import (
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/daskform/terraform-provider-dask/internal/image/imagetest"
)

func TestEveryManifestIsTaggedAndASecondPushWritesNothing(t *testing.T) {
	registry, base := imagetest.NewRegistry(t), imagetest.Base("python", "linux/amd64", "linux/arm64")
	index := registry.Index(must(publish(t, registry, base)))
	want := map[string]string{"daskd-" + must(index.Digest()).Hex: must(index.Digest()).String()}
	for _, entry := range must(index.IndexManifest()).Manifests {
		want["daskd-"+entry.Digest.Hex] = entry.Digest.String()
	}
	if got := registry.Tags(registry.Host + "/dask"); !maps.Equal(got, want) {
		t.Errorf("got tags %v, want %v", got, want)
	}
	registry.Writes.Store(0)
	must(publish(t, registry, base))
	if writes := registry.Writes.Load(); writes != 0 {
		t.Errorf("the second push wrote %d times", writes)
	}
}

func TestLosingARaceForAnImmutableTagIsNoError(t *testing.T) {
	registry, base := imagetest.NewRegistry(t), imagetest.Base("python", "linux/amd64")
	must(publish(t, registry, base))
	// Each tag seems free until a push of it has been refused.
	var refused atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.Contains(request.URL.Path, "/daskd-") {
			return false
		}
		if request.Method == http.MethodPut {
			refused.Store(true)
			return imagetest.Refuse("/manifests/daskd-", http.StatusBadRequest, "TAG_INVALID")(w, request)
		}
		return !refused.Swap(false) && imagetest.Refuse("/manifests/daskd-", http.StatusNotFound, "MANIFEST_UNKNOWN")(w, request)
	})
	if _, err := publish(t, registry, base); err != nil {
		t.Error(err)
	}
	registry.Intercept(imagetest.Refuse("/manifests/daskd-", http.StatusBadRequest, "TAG_INVALID"))
	_, err := publish(t, registry, base)
	wantError(t, err, "pushing to "+registry.Host+"/dask")
}

func TestLayersOfABaseInTheSameRegistryAreMounted(t *testing.T) {
	registry := imagetest.NewRegistry(t)
	var mounted atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if request.URL.Query().Get("from") == "base" {
			mounted.Store(true)
		}
		// This registry shares blobs among its repositories; real ones do not.
		return request.Method == http.MethodHead && imagetest.Refuse("/dask/blobs/", http.StatusNotFound, "")(w, request)
	})
	must(publish(t, registry, imagetest.Base("python", "linux/amd64")))
	if !mounted.Load() {
		t.Error("the push asked for no mount")
	}
}

func TestOnlyARegistrysOwnWordMeansThatAnImageIsGone(t *testing.T) {
	for title, test := range map[string]struct {
		answer imagetest.Interceptor
		gone   bool
	}{
		"no manifest":   {imagetest.Refuse("/manifests/", http.StatusNotFound, "MANIFEST_UNKNOWN"), true},
		"no repository": {imagetest.Refuse("/manifests/", http.StatusNotFound, "NAME_UNKNOWN"), true},
		"a proxy's 404": {imagetest.Refuse("/manifests/", http.StatusNotFound, ""), false},
		"no API":        {imagetest.Refuse("/v2/", http.StatusNotFound, "NOT_FOUND"), false},
		"denied":        {imagetest.Refuse("/manifests/", http.StatusForbidden, "DENIED"), false},
		"outage":        {imagetest.Refuse("/manifests/", http.StatusServiceUnavailable, "UNAVAILABLE"), false},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			registry := imagetest.NewRegistry(t)
			registry.Intercept(test.answer)
			_, err := OpenPushed(t.Context(), must(name.NewDigest(registry.Host+"/dask@sha256:"+strings.Repeat("0", 64))))
			if err == nil || errors.Is(err, ErrNotFound) != test.gone {
				t.Errorf("got %v", err)
			}
		})
	}
}
