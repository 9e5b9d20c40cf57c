package yarn

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/hadoop"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/staging"
	"github.com/daskform/terraform-provider-dask/internal/progress"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

// architectures maps Bash's names to Go's. No API tells which the nodes have, so each container picks its own.
var architectures = [][2]string{{"x86_64", "amd64"}, {"aarch64", "arm64"}}

// source is a Shipment as it is found now.
type source struct {
	spec.Shipment
	// digest is the hash of a local file, and the version of one on HDFS.
	digest string
	// onHDFS is set for one that needs no upload.
	onHDFS hadoop.File
}

func (s *site) survey(ctx context.Context, cluster *spec.Cluster) (sources []source, digest string, err error) {
	var parts []any
	for _, shipment := range cluster.Shipments() {
		found := source{Shipment: shipment}
		if path, isHDFS := shipment.OnHDFS(); isHDFS {
			status, statErr := s.hdfs.Stat(ctx, path)
			if err = statErr; err == nil && status.Type != "FILE" {
				err = errNoFile
			}
			found.digest, found.onHDFS = path+status.Version(), hadoop.File{Path: path, Size: status.Length, Modified: status.Modified}
		} else {
			found.digest, err = hashFile(shipment.Source)
		}
		if err != nil {
			return nil, "", fmt.Errorf("%s: %s: %w", shipment.Attribute, shipment.Source, err)
		}
		sources, parts = append(sources, found), append(parts, found.Name, found.ArchiveType(), found.digest)
	}
	if len(parts) > 0 {
		digest = spec.Digest(parts...)
	}
	return sources, digest, nil
}

// FilesDigest implements backend.Shipper.
func (s *site) FilesDigest(ctx context.Context, cluster *spec.Cluster) (string, error) {
	_, digest, err := s.survey(ctx, cluster)
	return digest, err
}

var errNoFile = errors.New("it is not a file; pack a folder into an archive")

// withFile gives use the content of a local file.
func withFile(path string, use func(*io.SectionReader) error) error {
	path = backend.ExpandHome(path)
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("it is not found on this machine")
	} else if err == nil && !info.Mode().IsRegular() {
		return errNoFile
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(io.NewSectionReader(file, 0, info.Size()))
}

func hashFile(path string) (string, error) {
	hash := sha256.New()
	err := withFile(path, func(content *io.SectionReader) error {
		_, err := io.Copy(hash, content)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func upload(ctx context.Context, dir *staging.Dir, path, name string) (file hadoop.File, err error) {
	err = withFile(path, func(content *io.SectionReader) error {
		waiting := progress.For("the upload of %s to HDFS", path)
		defer waiting.End()
		file, err = dir.Upload(ctx, name, waiting.Reading(content))
		return err
	})
	if err != nil {
		return file, fmt.Errorf("uploading %s: %w", path, err)
	}
	return file, nil
}

// ship returns the files of a cluster's containers, and uploads those that HDFS lacks.
func (s *site) ship(ctx context.Context, cluster *spec.Cluster, runtime backend.Runtime) ([]hadoop.File, error) {
	dir := s.dir(cluster.Name)
	sources, digest, err := s.survey(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if digest != cluster.FilesDigest {
		return nil, errors.New("one of the cluster's files has changed since the plan; apply again")
	}
	files, err := deliver(ctx, dir, runtime)
	if err != nil {
		return nil, err
	}
	for _, found := range sources {
		file := found.onHDFS
		if file.Path == "" {
			if file, err = upload(ctx, dir, found.Source, found.digest+found.ArchiveType()); err != nil {
				return nil, err
			}
		}
		file.Name, file.Archive = found.Name, found.Archive
		files = append(files, file)
	}
	return files, nil
}

// deliver gives the cluster its own copies of daskd, which a provider upgrade leaves alone.
func deliver(ctx context.Context, dir *staging.Dir, runtime backend.Runtime) (files []hadoop.File, err error) {
	uploads, err := dir.Uploads(ctx)
	if err != nil {
		return nil, err
	}
	for _, architecture := range architectures {
		name := staging.DaskdPrefix + architecture[0]
		prefix := name + "_" + runtime.Version + "_"
		var file hadoop.File
		if runtime.Dir == "" {
			for _, earlier := range uploads {
				if strings.HasPrefix(earlier.Name, prefix) {
					file = earlier
				}
			}
		} else if hash, err := hashFile(runtime.Path("linux", architecture[1])); err == nil {
			if file, err = upload(ctx, dir, runtime.Path("linux", architecture[1]), prefix+hash); err != nil {
				return nil, err
			}
		}
		if file.Name = name; file.Path != "" {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("neither the provider's package nor the cluster has a daskd of runtime_version %s for Linux", runtime.Version)
	}
	return files, nil
}
