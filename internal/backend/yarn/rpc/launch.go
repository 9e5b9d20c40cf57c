package rpc

import (
	"fmt"
	"net/url"
	"strconv"

	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/rpc/wire"
	"github.com/daskform/terraform-provider-dask/internal/backend/yarn/token"
)

// Values of LocalResourceTypeProto and LocalResourceVisibilityProto.
const (
	typeArchive           = 1
	typeFile              = 2
	visibilityApplication = 3
)

// File is something that the NodeManager fetches into a container's directory.
type File struct {
	Name     string
	URL      string // hdfs://host:port/path or hdfs://nameservice/path
	Size     int64
	Modified int64 // in milliseconds; the fetch fails if the file's time differs
	Archive  bool  // unpack it, by the URL's extension, into a directory called Name
}

// message is a LocalResourceProto.
func (f File) message() (wire.Builder, error) {
	u, err := url.Parse(f.URL)
	if err != nil || u.Scheme == "" || u.Path == "" {
		return nil, fmt.Errorf("file %s: %q is not a URL such as hdfs://host:port/path", f.Name, f.URL)
	}
	port, err := strconv.ParseInt(u.Port(), 10, 32)
	if err != nil {
		port = -1 // Hadoop's "no port", as for a name service
	}
	location := wire.Builder{}.Text(1, u.Scheme).Int(3, port).Text(4, u.Path)
	if u.Hostname() != "" {
		location = location.Text(2, u.Hostname())
	}
	var kind int64 = typeFile
	if f.Archive {
		kind = typeArchive
	}
	return wire.Builder{}.Bytes(1, location).Int(2, f.Size).Int(3, f.Modified).Int(4, kind).Int(5, visibilityApplication), nil
}

// Launch says what to run in a container. The NodeManager writes Command into a shell script, unescaped.
type Launch struct {
	Command     string
	Files       []File
	Credentials token.Credentials
}

// message is a ContainerLaunchContextProto.
func (l Launch) message() (wire.Builder, error) {
	var b wire.Builder
	for _, file := range l.Files {
		resource, err := file.message()
		if err != nil {
			return nil, err
		}
		b = b.Bytes(1, wire.Builder{}.Text(1, file.Name).Bytes(2, resource))
	}
	return b.Bytes(2, l.Credentials.Bytes()).Text(5, l.Command), nil
}
