// Package staging is a cluster's folder on HDFS, which the provider and the
// cluster's containers share.
package staging

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"sync"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
)

// The entries of a cluster's folder.
const (
	// marker tells our folder from a user's that has the same name.
	marker     = ".dask-cluster"
	specsDir   = "specs"
	secretsDir = "secrets"
	headDir    = "head"
	filesDir   = "files"
)

const maxFileBytes = 32 << 20

// Dir is one cluster's folder, whether or not it exists.
type Dir struct {
	HDFS *hadoop.HDFS
	Path string

	// read has the last content of each record and secret, since only reading one needs a DataNode.
	read sync.Map
}

func (d *Dir) path(parts ...string) string { return path.Join(d.Path, path.Join(parts...)) }

// Exists reports whether the folder is there, and is a cluster's.
func (d *Dir) Exists(ctx context.Context) (bool, error) {
	_, err := d.HDFS.Stat(ctx, d.path(marker))
	return err == nil, hadoop.IgnoreAbsent(err)
}

// Prepare makes what is missing of the folder, and returns its owner.
func (d *Dir) Prepare(ctx context.Context) (owner string, err error) {
	entries, err := d.HDFS.List(ctx, d.Path)
	if hadoop.IgnoreAbsent(err) != nil {
		return "", err
	}
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name] = true
	}
	if len(entries) > 0 && !present[marker] {
		return "", fmt.Errorf("%s on HDFS holds files that are not a cluster's; choose another name or staging_dir", d.Path)
	}
	for _, name := range []string{marker, specsDir, secretsDir, headDir, filesDir} {
		if !present[name] {
			if err := d.HDFS.MakeDir(ctx, d.path(name)); err != nil {
				return "", err
			}
		}
	}
	status, err := d.HDFS.Stat(ctx, d.path(marker))
	if err != nil {
		return "", err
	}
	return status.Owner, d.HDFS.Restrict(ctx, d.Path)
}

// Remove removes the folder, if it is a cluster's.
func (d *Dir) Remove(ctx context.Context) error {
	if ours, err := d.Exists(ctx); !ours {
		return err
	}
	return d.HDFS.Delete(ctx, d.Path)
}

type content struct {
	version string
	data    []byte
}

// content reads a file, unless that version was the last to be read under a name.
func (d *Dir) content(ctx context.Context, name, file string, status hadoop.FileStatus, limit int) ([]byte, error) {
	if last, ok := d.read.Load(name); ok && last.(content).version == status.Version() {
		return last.(content).data, nil
	}
	data, err := d.HDFS.Read(ctx, file, limit)
	if err == nil {
		d.read.Store(name, content{status.Version(), data})
	}
	return data, err
}

func (d *Dir) readFile(ctx context.Context, file string) ([]byte, error) {
	status, err := d.HDFS.Stat(ctx, file)
	if err != nil {
		return nil, err
	}
	return d.content(ctx, file, file, status, maxFileBytes)
}

// draft writes content beside a file, under a hidden name that starts with that of the file.
func (d *Dir) draft(ctx context.Context, file string, content *io.SectionReader) (string, error) {
	draft := path.Join(path.Dir(file), "."+path.Base(file)+"~"+rand.Text())
	return draft, d.HDFS.Create(ctx, draft, content)
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func (d *Dir) writeFile(ctx context.Context, file string, data []byte) error {
	draft, err := d.draft(ctx, file, section(data))
	if err != nil {
		return err
	}
	return d.HDFS.Replace(ctx, draft, file)
}
