package imagetest

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

// Must is for calls that only a fault in the test can fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Runtime returns a package whose binaries are the text "daskd VERSION ARCHITECTURE".
func Runtime(t *testing.T, version string) backend.Runtime {
	runtime := backend.Runtime{Version: version, Dir: t.TempDir()}
	for _, architecture := range []string{"amd64", "arm64"} {
		file := filepath.Join(runtime.Dir, "daskd_linux_"+architecture)
		if err := os.WriteFile(file, []byte("daskd "+version+" "+architecture), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return runtime
}

// Layer returns a layer of entries with no content.
func Layer(headers ...tar.Header) v1.Layer {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, header := range headers {
		Must(0, archive.WriteHeader(&header))
	}
	Must(0, archive.Close())
	return Must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }))
}

// Image returns an image for a platform such as "linux/amd64".
func Image(platform string, layers ...v1.Layer) v1.Image {
	parsed := Must(v1.ParsePlatform(platform))
	config := &v1.ConfigFile{OS: parsed.OS, Architecture: parsed.Architecture, Variant: parsed.Variant, RootFS: v1.RootFS{Type: "layers"}}
	return Must(mutate.AppendLayers(Must(mutate.ConfigFile(empty.Image, config)), layers...))
}

// Base returns an index of images that each hold one file of the given name.
func Base(file string, platforms ...string) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: Image(platform, Layer(tar.Header{Name: file})), Descriptor: v1.Descriptor{Platform: Must(v1.ParsePlatform(platform))},
		})
	}
	return index
}

// Platforms returns the images of an index.
func Platforms(index v1.ImageIndex) map[string]v1.Image {
	images := map[string]v1.Image{}
	for _, entry := range Must(index.IndexManifest()).Manifests {
		images[entry.Platform.String()] = Must(index.Image(entry.Digest))
	}
	return images
}

// Files returns the content of each regular file of an image.
func Files(image v1.Image) map[string]string {
	stream := mutate.Extract(image)
	defer stream.Close()
	files := map[string]string{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		if Must(header, err).Typeflag == tar.TypeReg {
			files[header.Name] = string(Must(io.ReadAll(archive)))
		}
	}
}

// ForgetCredentials hides the user's own credentials from this process, in an empty folder.
// With a file of application default credentials named, Google's library asks no metadata server.
func ForgetCredentials(folder string) {
	Must(0, os.WriteFile(filepath.Join(folder, "config.json"), []byte("{}"), 0o600))
	Must(0, os.Setenv("DOCKER_CONFIG", folder))
	Must(0, os.Unsetenv("DOCKER_AUTH_CONFIG"))
	Must(0, os.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(folder, "none.json")))
}
