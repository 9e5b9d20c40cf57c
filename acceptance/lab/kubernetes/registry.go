//go:build linux

package kubernetes

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/daskform/terraform-provider-dask/acceptance/lab/sandbox"
)

// containerd uses plain HTTP for loopback without being told to.
const registryAddress = "127.0.0.1:5000"

func (c *cluster) startRegistry(ctx context.Context) error {
	requests, err := os.Create(filepath.Join(sandbox.LogDir, "registry.log"))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", registryAddress)
	if err != nil {
		return err
	}
	blobs := cachedBlobs{registry.NewInMemoryBlobHandler().(blobStore), filepath.Join(c.Images, baseFolder, "blobs")}
	handler := registry.New(registry.WithBlobHandler(blobs), registry.Logger(log.New(requests, "", log.Ltime)))
	go func() { _ = http.Serve(listener, deletingTags(handler)) }()

	base, err := loadBaseImage(c.Images)
	if err != nil {
		return err
	}
	return remote.Write(baseImage, base, remote.WithContext(ctx))
}

type blobStore interface {
	registry.BlobHandler
	registry.BlobStatHandler
	registry.BlobPutHandler
	registry.BlobDeleteHandler
}

// cachedBlobs serves the base image from its files, so that pushing it sends only a manifest.
type cachedBlobs struct {
	blobStore
	dir string
}

func (b cachedBlobs) path(digest v1.Hash) string {
	return filepath.Join(b.dir, digest.Algorithm, digest.Hex)
}

func (b cachedBlobs) Stat(ctx context.Context, repository string, digest v1.Hash) (int64, error) {
	if info, err := os.Stat(b.path(digest)); err == nil {
		return info.Size(), nil
	}
	return b.blobStore.Stat(ctx, repository, digest)
}

func (b cachedBlobs) Get(ctx context.Context, repository string, digest v1.Hash) (io.ReadCloser, error) {
	if file, err := os.Open(b.path(digest)); err == nil {
		return file, nil
	}
	return b.blobStore.Get(ctx, repository, digest)
}
