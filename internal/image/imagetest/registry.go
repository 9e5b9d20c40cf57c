// Package imagetest is a registry on loopback, and small images to put in it.
package imagetest

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Registry has two doors to one store. The code under test uses Host, where requests
// are counted and may be intercepted. The methods take names at Host, but use the other door.
type Registry struct {
	Host string
	// Writes counts the requests at Host other than GET and HEAD.
	Writes atomic.Int64

	t           testing.TB
	backDoor    string
	interceptor atomic.Pointer[Interceptor]
}

// Interceptor reports whether it has answered a request.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// NewRegistry starts an empty registry that lasts as long as the test.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{t: t}
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet && request.Method != http.MethodHead {
			r.Writes.Add(1)
		}
		if intercept := r.interceptor.Load(); intercept == nil || *intercept == nil || !(*intercept)(w, request) {
			store.ServeHTTP(w, request)
		}
	}))
	back := httptest.NewServer(store)
	t.Cleanup(front.Close)
	t.Cleanup(back.Close)
	r.Host, r.backDoor = front.Listener.Addr().String(), back.Listener.Addr().String()
	return r
}

// Intercept puts a function before the registry; nil takes it away.
func (r *Registry) Intercept(intercept Interceptor) { r.interceptor.Store(&intercept) }

// Refuse answers each request whose path has a text in it with a status, and with an error code unless that is empty.
func Refuse(inPath string, status int, code string) Interceptor {
	return func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.Contains(request.URL.Path, inPath) {
			return false
		}
		w.WriteHeader(status)
		if code != "" {
			fmt.Fprintf(w, `{"errors": [{"code": %q, "message": "refused"}]}`, code)
		}
		return true
	}
}

func (r *Registry) behind(ref string) name.Reference {
	r.t.Helper()
	rest, ours := strings.CutPrefix(ref, r.Host+"/")
	if !ours {
		r.t.Fatalf("%q is not in the registry at %s", ref, r.Host)
	}
	return Must(name.ParseReference(r.backDoor + "/" + rest))
}

// Put stores an image or an index under a path and tag, and returns its whole name.
func (r *Registry) Put(pathAndTag string, content remote.Taggable) string {
	r.t.Helper()
	ref := r.Host + "/" + pathAndTag
	if err := remote.Push(r.behind(ref), content); err != nil {
		r.t.Fatal(err)
	}
	return ref
}

// Delete removes a manifest or a tag.
func (r *Registry) Delete(ref string) {
	r.t.Helper()
	if err := remote.Delete(r.behind(ref)); err != nil {
		r.t.Fatal(err)
	}
}

// Index returns a stored index.
func (r *Registry) Index(ref string) v1.ImageIndex {
	r.t.Helper()
	index, err := remote.Index(r.behind(ref))
	if err != nil {
		r.t.Fatal(err)
	}
	return index
}

// Tags returns the digest that each tag of a repository names.
func (r *Registry) Tags(repository string) map[string]string {
	r.t.Helper()
	stored, digests := r.behind(repository).Context(), map[string]string{}
	for _, tag := range Must(remote.List(stored)) {
		digests[tag] = Must(remote.Head(stored.Tag(tag))).Digest.String()
	}
	return digests
}
