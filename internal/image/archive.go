package image

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// Digest returns the digest of the image's index.
func (i *Image) Digest() string { return i.digest.String() }

// WriteArchive writes the image as an OCI archive, in which it has the given tag. The file is replaced whole or not at all.
func (i *Image) WriteArchive(file, tag string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(file), ".daskd-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	folder, err := layout.Write(filepath.Join(staging, "layout"), empty.Index)
	if err != nil {
		return err
	}
	if err := folder.AppendIndex(i.index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})); err != nil {
		return err
	}
	packed, err := os.Create(filepath.Join(staging, "archive"))
	if err != nil {
		return err
	}
	if err := errors.Join(pack(packed, os.DirFS(string(folder))), packed.Close()); err != nil {
		return err
	}
	return os.Rename(packed.Name(), file)
}

// pack is tar.Writer.AddFS without this machine's times, owners and umask.
func pack(to io.Writer, files fs.FS) error {
	archive := tar.NewWriter(to)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: epoch})
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: info.Size(), ModTime: epoch}); err != nil {
			return err
		}
		_, err = io.Copy(archive, file)
		return err
	})
	return errors.Join(err, archive.Close())
}
