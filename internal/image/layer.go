package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// epoch stands for every time, so that the digest does not depend on the clock.
var epoch = time.Unix(0, 0).UTC()

// daskdLayer returns the layer that puts a binary at Path, over the layers of a base.
func daskdLayer(binary []byte, below []v1.Layer) (v1.Layer, error) {
	folders, err := foldersTo(path.Dir(Path), below)
	if err != nil {
		return nil, err
	}
	file := &tar.Header{Typeflag: tar.TypeReg, Name: path.Base(Path), Mode: 0o755, Size: int64(len(binary)), ModTime: epoch}
	if len(folders) > 0 {
		file.Name = path.Join(folders[len(folders)-1].Name, file.Name)
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, header := range append(folders, file) {
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	_, err = archive.Write(binary)
	if err := errors.Join(err, archive.Close(), compressor.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer))
}

// binaryIn is the reverse of daskdLayer.
func binaryIn(layer v1.Layer) ([]byte, error) {
	stream, err := layer.Uncompressed()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg {
			binary, err := io.ReadAll(archive)
			if err == nil {
				// The digest is checked only at the very end.
				_, err = io.Copy(io.Discard, stream)
			}
			return binary, err
		}
	}
}
