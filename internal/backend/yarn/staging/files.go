package staging

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
)

// Upload stores content, unless a file has its name, which must hold its hash.
func (d *Dir) Upload(ctx context.Context, name string, content *io.SectionReader) (hadoop.File, error) {
	file := d.path(filesDir, name)
	status, err := d.HDFS.Stat(ctx, file)
	if errors.Is(err, backend.ErrNotFound) {
		var draft string
		if draft, err = d.draft(ctx, file, content); err == nil {
			// If another upload won, containers may count on its time of change.
			_, err = d.HDFS.Rename(ctx, draft, file)
		}
		if err == nil {
			status, err = d.HDFS.Stat(ctx, file)
		}
	}
	return hadoop.File{Path: file, Size: status.Length, Modified: status.Modified}, err
}

// Uploads lists what Upload has stored. Each has its name in the folder.
func (d *Dir) Uploads(ctx context.Context) (files []hadoop.File, err error) {
	entries, err := d.HDFS.List(ctx, d.path(filesDir))
	for _, entry := range entries {
		files = append(files, hadoop.File{Name: entry.Name, Path: d.path(filesDir, entry.Name), Size: entry.Length, Modified: entry.Modified})
	}
	return files, err
}

// KeepOnly removes all other uploads.
func (d *Dir) KeepOnly(ctx context.Context, kept []hadoop.File) error {
	uploads, err := d.Uploads(ctx)
	for _, upload := range uploads {
		if !slices.ContainsFunc(kept, func(f hadoop.File) bool { return f.Path == upload.Path }) {
			err = errors.Join(err, d.HDFS.Delete(ctx, upload.Path))
		}
	}
	return err
}
