//go:build linux

package kubernetes

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// layerWriter writes files that root owns and anyone may read. It keeps its first error for the end.
type layerWriter struct {
	archive *tar.Writer
	dirs    map[string]bool
	err     error
}

func makeLayer(fill func(*layerWriter)) (v1.Layer, error) {
	var compressed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	layer := &layerWriter{archive: tar.NewWriter(zipper), dirs: map[string]bool{"/": true}}
	fill(layer)
	if err := errors.Join(layer.err, layer.archive.Close(), zipper.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(compressed.Bytes())), nil
	})
}

func (l *layerWriter) fail(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *layerWriter) header(path string, header tar.Header) {
	l.dir(filepath.Dir(path), 0o755)
	header.Name = path[1:]
	l.fail(l.archive.WriteHeader(&header))
}

func (l *layerWriter) dir(path string, mode int64) {
	if !l.dirs[path] {
		l.dirs[path] = true
		l.header(path, tar.Header{Typeflag: tar.TypeDir, Mode: mode})
	}
}

func (l *layerWriter) symlink(path, target string) {
	l.header(path, tar.Header{Typeflag: tar.TypeSymlink, Mode: 0o777, Linkname: target})
}

func (l *layerWriter) file(path string, mode int64, content []byte) {
	l.header(path, tar.Header{Typeflag: tar.TypeReg, Mode: mode, Size: int64(len(content))})
	_, err := l.archive.Write(content)
	l.fail(err)
}

// copy follows links.
func (l *layerWriter) copy(source, path string) {
	info, statErr := os.Stat(source)
	content, readErr := os.ReadFile(source)
	switch err := errors.Join(statErr, readErr); {
	case err != nil:
		l.fail(err)
	case info.Mode()&0o100 != 0:
		l.file(path, 0o755, content)
	default:
		l.file(path, 0o644, content)
	}
}

// tree keeps links.
func (l *layerWriter) tree(sourceDir, dir string) {
	l.fail(fs.WalkDir(os.DirFS(sourceDir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		source, path := filepath.Join(sourceDir, name), filepath.Join(dir, name)
		switch entry.Type() {
		case fs.ModeDir:
			l.dir(path, 0o755)
		case fs.ModeSymlink:
			target, err := os.Readlink(source)
			l.fail(err)
			l.symlink(path, target)
		default:
			l.copy(source, path)
		}
		return l.err
	}))
}
