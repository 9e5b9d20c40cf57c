package staging

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

const extension = ".json"

// HDFS has no locks, so each change of a record is a new file, KEY.NUMBER.json, and only one rename
// to a name can win. The highest number counts, and an empty file stands for a deletion.
var recordName = regexp.MustCompile(`^([^.].*)\.(\d{1,18})\.json$`)

// relistings bounds how often a reader may find that a file it listed has been replaced.
const relistings = 10

var _ backend.Store = (*Dir)(nil)

type edition struct {
	hadoop.FileStatus
	number int64
}

func (e edition) version() string {
	if e.Length == 0 {
		return ""
	}
	return e.Version()
}

// latest returns each key's edition with the highest number.
func latest(entries []hadoop.FileStatus) map[string]edition {
	editions := map[string]edition{}
	for _, entry := range entries {
		if m := recordName.FindStringSubmatch(entry.Name); m != nil {
			if number, _ := strconv.ParseInt(m[2], 10, 64); number > editions[m[1]].number {
				editions[m[1]] = edition{entry, number}
			}
		}
	}
	return editions
}

// Locate implements backend.Store.
func (d *Dir) Locate(key string) string { return "hdfs://" + d.path(specsDir, key+".*"+extension) }

// Stamp changes when any record does.
func (d *Dir) Stamp(ctx context.Context) (string, error) {
	entries, err := d.HDFS.List(ctx, d.path(specsDir))
	return spec.Digest(latest(entries)), hadoop.IgnoreAbsent(err)
}

// List implements backend.Store.
func (d *Dir) List(ctx context.Context) (records map[string]backend.Record, err error) {
	for range relistings {
		if records, err = d.list(ctx); !errors.Is(err, backend.ErrNotFound) {
			return records, err
		}
	}
	return nil, fmt.Errorf("the records in %s keep changing: %v", d.path(specsDir), err) //nolint:errorlint // It is no deletion.
}

func (d *Dir) list(ctx context.Context) (map[string]backend.Record, error) {
	entries, err := d.HDFS.List(ctx, d.path(specsDir))
	if err != nil {
		return nil, hadoop.IgnoreAbsent(err)
	}
	records := map[string]backend.Record{}
	for key, e := range latest(entries) {
		if e.version() == "" {
			continue
		}
		data, err := d.content(ctx, key, d.path(specsDir, e.Name), e.FileStatus, spec.MaxRecordBytes+1)
		if err != nil {
			return nil, err
		}
		records[key] = backend.Record{Data: data, Version: e.version()}
	}
	return records, nil
}

// Put implements backend.Store.
//
// A writer makes its draft before it looks at the record, and a winner removes other drafts before
// older editions. So a writer that stalls cannot win a name that has come free again.
func (d *Dir) Put(ctx context.Context, key string, data []byte, version string) (string, error) {
	conflict := fmt.Errorf("%s: %w", d.Locate(key), backend.ErrConflict)
	draft, err := d.draft(ctx, d.path(specsDir, key), section(data))
	var entries []hadoop.FileStatus
	if err == nil {
		entries, err = d.HDFS.List(ctx, d.path(specsDir))
	}
	if errors.Is(err, backend.ErrNotFound) {
		return "", conflict
	} else if err != nil {
		return "", err
	}
	current := latest(entries)[key]
	own := slices.IndexFunc(entries, func(e hadoop.FileStatus) bool { return e.Name == path.Base(draft) })
	won := own >= 0 && current.version() == version
	if won {
		if won, err = d.HDFS.Rename(ctx, draft, d.path(specsDir, fmt.Sprintf("%s.%d%s", key, current.number+1, extension))); err != nil {
			return "", err
		}
	}
	if !won {
		return "", errors.Join(conflict, d.HDFS.Delete(ctx, draft))
	}
	written := edition{FileStatus: entries[own]}
	d.read.Store(key, content{written.Version(), data})
	d.prune(ctx, key, slices.Delete(entries, own, own+1))
	return written.version(), nil
}

// prune leaves to the next writer what it fails to remove. Drafts come first in entries, as their names start with a dot.
func (d *Dir) prune(ctx context.Context, key string, entries []hadoop.FileStatus) {
	for _, entry := range entries {
		m := recordName.FindStringSubmatch(entry.Name)
		stale := m != nil && m[1] == key || strings.HasPrefix(entry.Name, "."+key+"~")
		if stale && d.HDFS.Delete(ctx, d.path(specsDir, entry.Name)) != nil {
			return
		}
	}
}

// Delete implements backend.Store.
func (d *Dir) Delete(ctx context.Context, key, version string) error {
	_, err := d.Put(ctx, key, nil, version)
	return err
}

// Secret implements backend.Store.
func (d *Dir) Secret(ctx context.Context, name string) ([]byte, error) {
	return d.readFile(ctx, d.path(secretsDir, name+extension))
}

// PutSecret implements backend.Store.
func (d *Dir) PutSecret(ctx context.Context, name string, data []byte) error {
	return d.writeFile(ctx, d.path(secretsDir, name+extension), data)
}
