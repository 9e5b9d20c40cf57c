package image

import (
	"strings"
	"testing"
)

func TestBasesAsPeopleTypeThem(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	for text, want := range map[string]string{
		"https://GHCR.io/Dask/dask:RC1/":                 "ghcr.io/dask/dask:RC1",
		"docker://python":                                "index.docker.io/library/python:latest",
		"python:3.13":                                    "index.docker.io/library/python:3.13",
		"http://localhost:5000/dask":                     "localhost:5000/dask:latest",
		"ghcr.io/dask/dask:1@" + strings.ToUpper(digest): "ghcr.io/dask/dask@" + digest,
	} {
		if got, err := ParseBase(" " + text + "\n"); err != nil || got.Name() != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		" ":                            "it has no name",
		"ghcr.io/dask/dask: 1":         "it has a space",
		"ghcr.io//dask":                "a name is a host and a path",
		"ghcr.io/dask/dask:":           "is not a tag or a whole digest",
		"ghcr.io/dask/dask@sha256:abc": "is not a tag or a whole digest",
		"http://ghcr.io/dask/dask":     "plain HTTP",
		"file://images/dask.tar":       "file:// is not a registry",
	} {
		_, err := ParseBase(text)
		wantError(t, err, want)
	}
}

func TestRepositoriesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"https://Europe-docker.pkg.dev/My-Project/data/dask/": "europe-docker.pkg.dev/my-project/data/dask",
		"me/dask":             "index.docker.io/me/dask",
		"localhost:5000/dask": "localhost:5000/dask",
	} {
		if got, err := ParseRepository(text + " "); err != nil || got.Name() != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"gcr.io/p/dask:latest":     `write "gcr.io/p/dask"`,
		"gcr.io/p/dask@sha256:abc": `write "gcr.io/p/dask"`,
		"gcr.io/":                  "needs a registry's host and a path",
		"localhost:5000":           "needs a registry's host and a path",
		"dask":                     "needs a registry's host and a path",
	} {
		_, err := ParseRepository(text)
		wantError(t, err, want)
	}
}
