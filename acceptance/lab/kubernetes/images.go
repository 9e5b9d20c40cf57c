//go:build linux

package kubernetes

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/install"
)

const (
	// imagesLayout must change whenever the images or their folder would come out differently.
	imagesLayout = "2"
	// baseFolder, in the images' folder, holds the base image as an OCI layout.
	baseFolder = "base"
)

var (
	baseImage  = name.MustParseReference(registryAddress + "/lab/dask:base")
	pauseImage = name.MustParseReference(registryAddress + "/lab/pause:1")
)

// buildImages makes the base image and the one that holds a pod's namespaces open.
func buildImages(imagesDir, pythonDir string) (map[name.Reference]v1.Image, error) {
	system, err := makeLayer(writeSystem)
	if err != nil {
		return nil, err
	}
	python, err := makeLayer(func(layer *layerWriter) { layer.tree(pythonDir, install.PythonMount) })
	if err != nil {
		return nil, err
	}
	env := []string{"PATH=" + filepath.Dir(install.DaskPython) + ":/usr/local/bin:/usr/bin:/bin"}
	// A shell, unlike sleep, reaps the orphans of a pod that shares its processes.
	pause, err := assemble(v1.Config{
		Env: env, Entrypoint: []string{"/bin/sh", "-c", "trap exit TERM; while true; do sleep 86400 & wait; done"},
	}, system)
	if err != nil {
		return nil, err
	}
	base, err := assemble(v1.Config{Env: env, Cmd: []string{"python3"}}, system, python)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(imagesDir, baseFolder)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	saved, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	return map[name.Reference]v1.Image{baseImage: base, pauseImage: pause}, saved.AppendImage(base)
}

func assemble(config v1.Config, layers ...v1.Layer) (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layers...)
}

func loadBaseImage(imagesDir string) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(filepath.Join(imagesDir, baseFolder))
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	return index.Image(manifest.Manifests[0].Digest)
}
