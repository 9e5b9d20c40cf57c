package image

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/daskform/terraform-provider-dask/internal/image/imagetest"
)

func TestTheBareArchiveIsAReproducibleOCILayout(t *testing.T) {
	folder, unpacked := t.TempDir(), t.TempDir()
	write := func(file string) []byte {
		must(0, must(BuildBare(Packaged(imagetest.Runtime(t, "1.0.0")))).WriteArchive(filepath.Join(folder, file), "1.0.0"))
		return must(os.ReadFile(filepath.Join(folder, file)))
	}
	if !bytes.Equal(write("first.tar"), write("second.tar")) {
		t.Error("two archives of one image differ")
	}
	if files := must(os.ReadDir(folder)); len(files) != 2 {
		t.Errorf("the folder has %v", files)
	}
	must(0, exec.Command("tar", "-xf", filepath.Join(folder, "first.tar"), "-C", unpacked).Run())
	outer := must(layout.ImageIndexFromPath(unpacked))
	entry := must(outer.IndexManifest()).Manifests[0]
	if tag := entry.Annotations["org.opencontainers.image.ref.name"]; tag != "1.0.0" {
		t.Errorf("the tag is %q", tag)
	}
	index := must(outer.ImageIndex(entry.Digest))
	if err := validate.Index(index); err != nil {
		t.Error(err)
	}
	for _, architecture := range []string{"amd64", "arm64"} {
		want := map[string]string{"usr/local/bin/daskd": "daskd 1.0.0 " + architecture}
		if got := imagetest.Files(imagetest.Platforms(index)["linux/"+architecture]); !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
