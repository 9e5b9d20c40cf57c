package image

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// ociLayerTypes renames Docker's layer types, since some tools refuse a manifest that mixes the two families.
var ociLayerTypes = map[types.MediaType]types.MediaType{
	types.DockerLayer:             types.OCILayer,
	types.DockerUncompressedLayer: types.OCIUncompressedLayer,
	types.DockerForeignLayer:      types.OCIRestrictedLayer,
}

// extend returns an OCI image that is base and one more layer.
// The library's mutate.Append would drop each setting that it does not know, such as StopTimeout.
func extend(base v1.Image, layer v1.Layer, createdBy string) (v1.Image, error) {
	config, err := extendConfig(base, layer, createdBy)
	if err != nil {
		return nil, err
	}
	manifest, err := extendManifest(base, layer, config)
	if err != nil {
		return nil, err
	}
	layers, err := base.Layers()
	if err != nil {
		return nil, err
	}
	parts := imageParts{config: config, manifest: manifest, layers: append(layers, layer)}
	image, err := partial.CompressedToImage(parts)
	return extended{image, parts.layers}, err
}

func extendConfig(base v1.Image, layer v1.Layer, createdBy string) ([]byte, error) {
	raw, err := base.RawConfigFile()
	if err != nil {
		return nil, err
	}
	var config map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&config); err != nil {
		return nil, err
	}
	diffID, err := layer.DiffID()
	if err != nil {
		return nil, err
	}
	rootfs, ok := config["rootfs"].(map[string]any)
	if !ok {
		return nil, fmt.Errorf("%w: its config has no rootfs", ErrUnsuitable)
	}
	diffIDs, _ := rootfs["diff_ids"].([]any)
	rootfs["diff_ids"] = append(diffIDs, diffID.String())
	// A history is optional, but must cover every layer.
	if history, _ := config["history"].([]any); len(history) > 0 || len(diffIDs) == 0 {
		config["history"] = append(history, map[string]any{"created": epoch, "created_by": createdBy})
	}
	return json.Marshal(config)
}

func extendManifest(base v1.Image, layer v1.Layer, config []byte) ([]byte, error) {
	original, err := base.Manifest()
	if err != nil {
		return nil, err
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Annotations: maps.Clone(original.Annotations)}
	manifest.Config.MediaType = types.OCIConfigJSON
	if manifest.Config.Digest, manifest.Config.Size, err = v1.SHA256(bytes.NewReader(config)); err != nil {
		return nil, err
	}
	for _, entry := range original.Layers {
		if renamed, ok := ociLayerTypes[entry.MediaType]; ok {
			entry.MediaType = renamed
		}
		manifest.Layers = append(manifest.Layers, entry)
	}
	added, err := partial.Descriptor(layer)
	if err != nil {
		return nil, err
	}
	manifest.Layers = append(manifest.Layers, *added)
	return json.Marshal(manifest)
}

// extended hands out the base's own layer objects, by which a push mounts them within a registry instead of copying.
type extended struct {
	v1.Image
	layers []v1.Layer
}

func (e extended) Layers() ([]v1.Layer, error) { return e.layers, nil }

// Descriptor leaves out the artifactType that the library would add, which Docker's own indexes do not have.
func (e extended) Descriptor() (*v1.Descriptor, error) {
	entry, err := partial.Descriptor(e.Image)
	if err != nil {
		return nil, err
	}
	return &v1.Descriptor{MediaType: entry.MediaType, Size: entry.Size, Digest: entry.Digest}, nil
}

// imageParts implements partial.CompressedImageCore.
type imageParts struct {
	config, manifest []byte
	layers           []v1.Layer
}

func (imageParts) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
func (p imageParts) RawConfigFile() ([]byte, error)    { return p.config, nil }
func (p imageParts) RawManifest() ([]byte, error)      { return p.manifest, nil }

func (p imageParts) LayerByDigest(wanted v1.Hash) (partial.CompressedLayer, error) {
	for _, layer := range p.layers {
		if digest, err := layer.Digest(); err != nil || digest == wanted {
			return layer, err
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", wanted)
}
