package image

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/name"
)

// The library takes more than this, the OCI distribution spec's grammar, and registries then answer with a bare 404.
var repositoryPath = regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*(/[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*)*$`)

// ParseBase reads an image's name, with a tag, a digest or both, as people type it.
func ParseBase(text string) (name.Reference, error) {
	repository, suffix, err := split(text)
	if err == nil {
		var ref name.Reference
		if ref, err = name.ParseReference(repository.Name() + suffix); err == nil {
			return ref, nil
		}
		err = fmt.Errorf("%q is not a tag or a whole digest", suffix)
	}
	return nil, fmt.Errorf(`%q is not an image: %w; write it like "ghcr.io/dask/dask:2026.8.0"`, text, err)
}

// ParseRepository reads the name of a repository to push to, as people type it.
func ParseRepository(text string) (name.Repository, error) {
	repository, suffix, err := split(text)
	if err == nil && repository.RegistryStr() == name.DefaultRegistry && strings.HasPrefix(repository.RepositoryStr(), "library/") {
		err = errors.New("it needs a registry's host and a path")
	}
	if err != nil {
		return repository, fmt.Errorf(`%q is not a repository: %w; write it like "europe-docker.pkg.dev/my-project/data/dask"`, text, err)
	}
	if suffix != "" {
		return repository, fmt.Errorf("%q has a tag or a digest, but the image is named by its own digest; write %q", text, repository)
	}
	return repository, nil
}

// split returns a name's repository, and what follows it from the ":" or "@" on.
func split(text string) (repository name.Repository, suffix string, err error) {
	text = strings.TrimSpace(text)
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		scheme, rest = "https", text
	}
	rest, digest, pinned := strings.Cut(strings.TrimRight(rest, "/"), "@")
	if colon := strings.LastIndex(rest, ":"); colon > strings.LastIndex(rest, "/") {
		rest, suffix = rest[:colon], rest[colon:]
	}
	if pinned {
		suffix += "@" + strings.ToLower(digest)
	}
	// Only in a tag does case mean anything.
	scheme, rest = strings.ToLower(scheme), strings.ToLower(rest)
	repository, err = name.NewRepository(rest)
	switch {
	case rest == "":
		err = errors.New("it has no name")
	case strings.ContainsFunc(text, unicode.IsSpace):
		err = errors.New("it has a space in it")
	case err != nil || !repositoryPath.MatchString(repository.RepositoryStr()):
		err = errors.New(`a name is a host and a path of letters and digits, joined by "/", ".", "_" or "-"`)
	case scheme == "http" && repository.Scheme() != "http":
		err = errors.New("plain HTTP is used only for localhost and private IP addresses")
	case scheme != "http" && scheme != "https" && scheme != "docker" && scheme != "oci":
		err = fmt.Errorf("%s:// is not a registry", scheme)
	}
	return repository, suffix, err
}
