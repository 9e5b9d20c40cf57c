package hadoop

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// YARN is the ResourceManagers of one cluster.
type YARN struct{ service }

// YARN returns the one that some ResourceManagers serve.
func (c *Client) YARN(addresses []string) *YARN {
	return &YARN{service{Client: c, role: ResourceManager, addresses: addresses}}
}

const applicationsPath = "/ws/v1/cluster/apps"

// Application is YARN's word on one.
type Application struct {
	ID          string `json:"id"`
	User        string `json:"user"`
	Queue       string `json:"queue"`
	State       string `json:"state"`
	FinalStatus string `json:"finalStatus"`
	Diagnostics string `json:"diagnostics"`
	Started     int64  `json:"startedTime"`
}

// Ended reports whether YARN is done with it.
func (a Application) Ended() bool {
	return slices.Contains([]string{"FINISHED", "FAILED", "KILLED"}, a.State)
}

// Alive is false from the time that its master says it has finished.
func (a Application) Alive() bool { return !a.Ended() && a.FinalStatus == "UNDEFINED" }

// Applications returns the user's own that have any of some tags, the newest first.
func (y *YARN) Applications(ctx context.Context, tags ...string) ([]Application, error) {
	if found, err := y.list(ctx, tags); len(found) > 0 || err != nil {
		return found, err
	}
	// A ResourceManager that starts lists none until it has recovered them.
	var info struct{ HAState string }
	if err := y.decode(ctx, call{method: http.MethodGet, path: "/ws/v1/cluster/info"}, "clusterInfo", &info); err != nil {
		return nil, err
	} else if info.HAState != "ACTIVE" {
		return nil, fmt.Errorf("the ResourceManager is not yet active, but %s", info.HAState)
	}
	return y.list(ctx, tags)
}

func (y *YARN) list(ctx context.Context, tags []string) ([]Application, error) {
	var got struct{ App []Application }
	query := url.Values{"applicationTags": {strings.Join(tags, ",")}, "deSelects": {"resourceRequests"}}
	err := y.decode(ctx, call{method: http.MethodGet, path: applicationsPath, query: query}, "apps", &got)
	// Anyone can give an application any tag.
	own := slices.DeleteFunc(got.App, func(a Application) bool { return a.User != y.user })
	slices.SortFunc(own, func(a, b Application) int { return cmp.Compare(b.Started, a.Started) })
	return own, err
}

// Container is where one ran.
type Container struct {
	ID string `json:"containerId"`
	// Node is its NodeManager's web address, without a scheme.
	Node string `json:"nodeHttpAddress"`
}

// Masters returns the containers of an application's attempts, the oldest first.
func (y *YARN) Masters(ctx context.Context, application string) ([]Container, error) {
	var got struct{ AppAttempt []Container }
	err := y.decode(ctx, call{method: http.MethodGet, path: applicationsPath + "/" + application + "/appattempts"}, "appAttempts", &got)
	return slices.DeleteFunc(got.AppAttempt, func(c Container) bool { return c.ID == "" }), err
}

// Resource is the size of a container.
type Resource struct {
	MemoryMiB int64 `json:"memory"`
	Cores     int64 `json:"vCores"`
}

// NewApplication reserves an id, and returns the largest container that there can be.
func (y *YARN) NewApplication(ctx context.Context) (id string, largest Resource, err error) {
	var got struct {
		ID      string   `json:"application-id"`
		Largest Resource `json:"maximum-resource-capability"`
	}
	err = y.decode(ctx, call{method: http.MethodPost, path: applicationsPath + "/new-application"}, "", &got)
	return got.ID, got.Largest, err
}

// File is one on the default file system that YARN puts in a container's folder.
type File struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	// Archive has it unpacked into a folder.
	Archive bool `json:"archive,omitempty"`
}

// URL has no host, which stands for the default file system of each node.
func (f File) URL() string { return (&url.URL{Scheme: "hdfs", Path: f.Path}).String() }

// Submission is an application whose containers outlive its master's attempts.
type Submission struct {
	ID, Name, Type, Tag, Queue, NodeLabel, Command string

	Master Resource
	Files  []File
	// Tokens are in their form for URLs. They and Secrets reach the master in a private file.
	Tokens  map[string]string
	Secrets map[string][]byte
	// The application fails once Attempts of them have failed within Window.
	Attempts int
	Window   time.Duration
}

type object = map[string]any

func entries[T any](values map[string]T) object {
	list := []object{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, object{"key": key, "value": values[key]})
	}
	return object{"entry": list}
}

// Submit may be repeated, since an id is used once.
func (y *YARN) Submit(ctx context.Context, s Submission) error {
	files, secrets := map[string]object{}, map[string]string{}
	for _, f := range s.Files {
		files[f.Name] = object{
			"resource": f.URL(), "type": map[bool]string{false: "FILE", true: "ARCHIVE"}[f.Archive],
			"visibility": "APPLICATION", "size": f.Size, "timestamp": f.Modified,
		}
	}
	for name, secret := range s.Secrets {
		secrets[name] = base64.RawURLEncoding.EncodeToString(secret)
	}
	application := object{
		"application-id": s.ID, "application-name": s.Name, "application-type": s.Type, "application-tags": object{"tag": []string{s.Tag}},
		"resource": s.Master, "max-app-attempts": s.Attempts, "attempt-failures-validity-interval": s.Window.Milliseconds(),
		"keep-containers-across-application-attempts": true,
		"am-container-spec": object{
			"local-resources": entries(files), "commands": object{"command": s.Command},
			"credentials": object{"tokens": entries(s.Tokens), "secrets": entries(secrets)},
		},
	}
	for name, value := range map[string]string{"queue": s.Queue, "am-container-node-label-expression": s.NodeLabel} {
		if value != "" {
			application[name] = value
		}
	}
	body, err := json.Marshal(application)
	if err == nil {
		_, err = y.do(ctx, call{method: http.MethodPost, path: applicationsPath, body: body})
	}
	if err != nil {
		return err
	}
	return y.checkOwner(ctx, s.ID)
}

// checkOwner ends an application that YARN has given to another user, since nothing would find it again.
func (y *YARN) checkOwner(ctx context.Context, application string) error {
	var app Application
	if err := y.decode(ctx, call{method: http.MethodGet, path: applicationsPath + "/" + application}, "app", &app); err != nil || app.User == y.user {
		return err
	}
	return errors.Join(fmt.Errorf("the ResourceManager took %s for one of %q, not of %q; its web server must tell users apart, "+
		"as it does with Hadoop's AuthenticationFilterInitializer in hadoop.http.filter.initializers", application, app.User, y.user), y.Kill(ctx, application))
}

// Kill asks for an application's end, and does not wait for it.
func (y *YARN) Kill(ctx context.Context, application string) error {
	_, err := y.do(ctx, call{method: http.MethodPut, path: applicationsPath + "/" + application + "/state", body: []byte(`{"state":"KILLED"}`)})
	return IgnoreAbsent(err)
}

// Conf returns the ResourceManager's own settings, which a site may keep to its administrators.
func (y *YARN) Conf(ctx context.Context) (Conf, error) {
	var properties []struct{ Key, Value string }
	err := y.decode(ctx, call{method: http.MethodGet, path: "/conf"}, "properties", &properties)
	conf := Conf{}
	for _, property := range properties {
		conf[property.Key] = property.Value
	}
	return conf, err
}
