package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// maxLinks is Linux's limit on symbolic links in one path.
const maxLinks = 40

// foldersTo finds where a folder really is in an image. It returns the headers of that
// place and its parents, outermost first, as the image has them or as new ones.
//
// A layer cannot just leave them out. On overlayfs each layer is unpacked by itself, and the
// parents that are made up for it hide the modes and the symbolic links of the layers below.
func foldersTo(folder string, layers []v1.Layer) ([]*tar.Header, error) {
	var folders []*tar.Header
	rest := strings.Split(folder, "/")
	for links := 0; len(rest) > 0; {
		part := rest[0]
		rest = rest[1:]
		if part == ".." && len(folders) > 0 {
			folders = folders[:len(folders)-1]
		}
		if part == "" || part == "." || part == ".." {
			continue
		}
		if len(folders) > 0 {
			part = path.Join(folders[len(folders)-1].Name, part)
		}
		header, err := lookUp(part, layers)
		switch {
		case err != nil:
			return nil, err
		case header == nil:
			folders = append(folders, &tar.Header{Typeflag: tar.TypeDir, Name: part + "/", Mode: 0o755, ModTime: epoch})
		case header.Typeflag == tar.TypeSymlink:
			if links++; links > maxLinks {
				return nil, fmt.Errorf("%w: its /%s is a loop of symbolic links", ErrUnsuitable, part)
			}
			if path.IsAbs(header.Linkname) {
				folders = nil
			}
			rest = append(strings.Split(header.Linkname, "/"), rest...)
		case header.Typeflag != tar.TypeDir:
			return nil, fmt.Errorf("%w: its /%s is not a folder", ErrUnsuitable, part)
		case header.Mode&0o111 != 0o111:
			return nil, fmt.Errorf("%w: its /%s has mode %04o, so not every user could run %s", ErrUnsuitable, part, header.Mode&0o7777, Path)
		default:
			same := *header
			same.Name, same.Format = part+"/", tar.FormatPAX
			folders = append(folders, &same)
		}
	}
	return folders, nil
}

// lookUp returns a path's header, or nil. It reads no layer below the one that settles the matter.
func lookUp(name string, layers []v1.Layer) (*tar.Header, error) {
	for _, layer := range slices.Backward(layers) {
		entries, err := listingOf(layer)
		if err != nil {
			return nil, err
		}
		if header := entries[name]; header != nil || entries.hides(name) {
			return header, nil
		}
	}
	return nil, nil
}

// listing is a layer's entries, by their paths without a leading slash.
type listing map[string]*tar.Header

// hides reports whether the layer removes a path that the layers below may have.
func (l listing) hides(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		parent := path.Dir(name)
		if l[path.Join(parent, ".wh."+path.Base(name))] != nil || l[path.Join(parent, ".wh..wh..opq")] != nil ||
			l[parent] != nil && l[parent].Typeflag != tar.TypeDir {
			return true
		}
	}
	return false
}

// listings holds each listing by its layer's digest, since an apply builds twice: as it plans again, and to push.
var listings sync.Map

func listingOf(layer v1.Layer) (listing, error) {
	digest, err := layer.Digest()
	if err != nil {
		return nil, err
	}
	if known, ok := listings.Load(digest); ok {
		return known.(listing), nil
	}
	entries, err := list(layer)
	if err != nil {
		return nil, fmt.Errorf("reading layer %s: %w", digest, err)
	}
	listings.Store(digest, entries)
	return entries, nil
}

func list(layer v1.Layer) (listing, error) {
	stream, err := layer.Uncompressed()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	entries, anyFile := listing{}, &tar.Header{Typeflag: tar.TypeReg}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The digest is checked only at the very end.
			_, err = io.Copy(io.Discard, stream)
			return entries, err
		}
		if err != nil {
			return nil, err
		}
		name := path.Clean("/" + header.Name)[1:]
		if header.Typeflag != tar.TypeDir && header.Typeflag != tar.TypeSymlink {
			header = anyFile
		}
		entries[name] = header
	}
}
