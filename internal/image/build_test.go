package image

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/daskform/terraform-provider-dask/internal/image/imagetest"
)

func TestMain(m *testing.M) {
	folder := must(os.MkdirTemp("", "credentials"))
	defer os.RemoveAll(folder)
	imagetest.ForgetCredentials(folder)
	m.Run()
}

func must[T any](value T, err error) T { return imagetest.Must(value, err) }

func publish(t *testing.T, registry *imagetest.Registry, base remote.Taggable) (string, error) {
	return Publish(t.Context(), registry.Put("base:1", base), registry.Host+"/dask", imagetest.Runtime(t, "1.0.0"))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestEachPlatformOfTheBaseGetsItsOwnBinary(t *testing.T) {
	attested := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: imagetest.Image("linux/arm64"), Descriptor: v1.Descriptor{
			Annotations: map[string]string{"vnd.docker.reference.type": "attestation-manifest"},
		}},
		mutate.IndexAddendum{Add: imagetest.Base("python", "linux/amd64", "unknown/unknown")})
	for title, test := range map[string]struct {
		base remote.Taggable
		want []string
	}{
		"both":        {imagetest.Base("python", "linux/s390x", "linux/arm64/v8", "windows/amd64", "linux/amd64"), []string{"linux/amd64", "linux/arm64/v8"}},
		"Docker list": {mutate.IndexMediaType(imagetest.Base("python", "linux/amd64"), types.DockerManifestList), []string{"linux/amd64"}},
		"no index":    {imagetest.Image("linux/arm64", imagetest.Layer(tar.Header{Name: "python"})), []string{"linux/arm64"}},
		"variants":    {imagetest.Base("python", "linux/amd64/v3", "linux/amd64"), []string{"linux/amd64"}},
		"attested":    {attested, []string{"linux/amd64"}},
	} {
		t.Run(title, func(t *testing.T) {
			registry := imagetest.NewRegistry(t)
			index := registry.Index(must(publish(t, registry, test.base)))
			if err := validate.Index(index); err != nil {
				t.Error(err)
			}
			if raw := must(index.RawManifest()); bytes.Contains(raw, []byte("artifactType")) {
				t.Errorf("the index names an artifact: %s", raw)
			}
			images := imagetest.Platforms(index)
			if got := slices.Sorted(maps.Keys(images)); !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
			for platform, image := range images {
				want := map[string]string{"python": "", "usr/local/bin/daskd": "daskd 1.0.0 " + strings.Split(platform, "/")[1]}
				if got := imagetest.Files(image); !maps.Equal(got, want) {
					t.Errorf("%s has %v, want %v", platform, got, want)
				}
				for _, layer := range must(image.Manifest()).Layers {
					if layer.MediaType != types.OCILayer {
						t.Errorf("%s has a layer of type %s", platform, layer.MediaType)
					}
				}
			}
		})
	}
}

func TestABaseWithNeitherPlatformIsRefusedByName(t *testing.T) {
	chart := mutate.ConfigMediaType(imagetest.Image("linux/amd64"), "application/vnd.cncf.helm.config.v1+json")
	for has, base := range map[string]remote.Taggable{
		"linux/s390x, windows/amd64":       imagetest.Base("python", "linux/s390x", "windows/amd64"),
		"linux/ppc64le":                    imagetest.Image("linux/ppc64le"),
		"no image that names its platform": chart,
	} {
		_, err := publish(t, imagetest.NewRegistry(t), base)
		wantError(t, err, "/base:1 cannot be a base: daskd needs linux/amd64 or linux/arm64, and it has "+has)
	}
}

func TestTheDigestDependsOnlyOnWhatIsInTheImage(t *testing.T) {
	digest := func(base v1.ImageIndex, change func(binary string) error) string {
		registry, runtime := imagetest.NewRegistry(t), imagetest.Runtime(t, "1.0.0")
		must(0, change(filepath.Join(runtime.Dir, "daskd_linux_amd64")))
		_, digest, _ := strings.Cut(must(Publish(t.Context(), registry.Put("base:1", base), registry.Host+"/dask", runtime)), "@")
		return digest
	}
	base := imagetest.Base("python", "linux/amd64", "linux/arm64")
	first := digest(base, func(string) error { return nil })
	// Tar keeps whole seconds, so a reading of the clock would show only after one.
	time.Sleep(time.Second)
	if again := digest(imagetest.Base("python", "linux/arm64", "linux/s390x", "linux/amd64"), func(binary string) error {
		return errors.Join(os.Chmod(binary, 0o700), os.Chtimes(binary, epoch, epoch))
	}); again != first {
		t.Errorf("got %s, then %s", first, again)
	}
	if digest(base, func(binary string) error { return os.WriteFile(binary, []byte("other"), 0o600) }) == first {
		t.Error("another binary gave the same digest")
	}
}

func TestTheConfigKeepsSettingsThatTheLibraryDoesNotKnow(t *testing.T) {
	layer := imagetest.Layer(tar.Header{Name: "python"})
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": "amd64", "created": "2026-08-01T00:00:00Z",
		"config": {"User": "1000", "Entrypoint": ["tini"], "StopTimeout": 30, "Healthcheck": {"StartInterval": 9007199254740993}},
		"rootfs": {"type": "layers", "diff_ids": [%q]}}`, must(layer.DiffID()))
	base := must(partial.CompressedToImage(imageParts{config, must(extendManifest(empty.Image, layer, config)), []v1.Layer{layer}}))
	registry := imagetest.NewRegistry(t)
	built := imagetest.Platforms(registry.Index(must(publish(t, registry, base))))["linux/amd64"]

	settings := func(raw []byte) (all map[string]any) {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		must(0, decoder.Decode(&all))
		delete(all, "rootfs")
		return all
	}
	if got, want := settings(must(built.RawConfigFile())), settings(config); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheLayerLeavesTheFoldersOfTheBaseAsTheyAre(t *testing.T) {
	folder := func(name string, mode int64, gid int) tar.Header {
		return tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode, Gid: gid}
	}
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	staff := []tar.Header{folder("./usr/", 0o555, 0), folder("./usr/local/", 0o2775, 50), folder("./usr/local/bin/", 0o1777, 50)}
	for title, test := range map[string]struct {
		layers        [][]tar.Header
		want, refusal string
	}{
		"none":  {want: "usr/ 755 0, usr/local/ 755 0, usr/local/bin/ 755 0, usr/local/bin/daskd 755 0"},
		"modes": {layers: [][]tar.Header{staff, {folder("usr/local", 0o775, 7)}}, want: "usr/ 555 0, usr/local/ 775 7, usr/local/bin/ 1777 50, usr/local/bin/daskd 755 0"},
		"relative link": {
			layers: [][]tar.Header{staff, {link("usr/local/bin", "../bin"), folder("usr/bin", 0o711, 2)}},
			want:   "usr/ 555 0, usr/bin/ 711 2, usr/bin/daskd 755 0",
		},
		"absolute link": {
			layers: [][]tar.Header{staff, {link("usr/local", "/opt/conda"), folder("opt/conda", 0o775, 100)}},
			want:   "opt/ 755 0, opt/conda/ 775 100, opt/conda/bin/ 755 0, opt/conda/bin/daskd 755 0",
		},
		"whiteout": {
			layers: [][]tar.Header{staff, {{Name: "usr/.wh.local"}}},
			want:   "usr/ 555 0, usr/local/ 755 0, usr/local/bin/ 755 0, usr/local/bin/daskd 755 0",
		},
		"opaque": {
			layers: [][]tar.Header{staff, {{Name: "usr/local/.wh..wh..opq"}}},
			want:   "usr/ 555 0, usr/local/ 2775 50, usr/local/bin/ 755 0, usr/local/bin/daskd 755 0",
		},
		"loop":   {layers: [][]tar.Header{{link("usr", "usr")}}, refusal: "its /usr is a loop"},
		"file":   {layers: [][]tar.Header{{{Name: "usr/local"}}}, refusal: "its /usr/local is not a folder"},
		"closed": {layers: [][]tar.Header{{folder("usr/local/bin", 0o750, 0)}}, refusal: "its /usr/local/bin has mode 0750"},
	} {
		t.Run(title, func(t *testing.T) {
			var layers []v1.Layer
			for _, headers := range test.layers {
				layers = append(layers, imagetest.Layer(headers...))
			}
			registry := imagetest.NewRegistry(t)
			ref, err := publish(t, registry, imagetest.Image("linux/amd64", layers...))
			if test.refusal != "" {
				wantError(t, err, "for linux/amd64: cannot be a base: "+test.refusal)
				return
			}
			built := must(imagetest.Platforms(registry.Index(must(ref, err)))["linux/amd64"].Layers())
			var entries []string
			for archive := tar.NewReader(must(built[len(layers)].Uncompressed())); ; {
				header, err := archive.Next()
				if errors.Is(err, io.EOF) {
					break
				}
				entries = append(entries, fmt.Sprintf("%s %o %d", must(header, err).Name, header.Mode, header.Gid))
			}
			if got := strings.Join(entries, ", "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestOnlyTheBinariesThatTheBaseNeedsMustBeThere(t *testing.T) {
	registry, runtime := imagetest.NewRegistry(t), imagetest.Runtime(t, "1.0.0")
	must(0, os.Remove(filepath.Join(runtime.Dir, "daskd_linux_arm64")))
	if _, err := Publish(t.Context(), registry.Put("base:1", imagetest.Base("python", "linux/amd64")), registry.Host+"/dask", runtime); err != nil {
		t.Error(err)
	}
	_, err := Publish(t.Context(), registry.Put("base:2", imagetest.Base("python", "linux/arm64")), registry.Host+"/dask", runtime)
	wantError(t, err, "lacks daskd for linux/arm64")
}
