// Package kube is what both sides of the Kubernetes backend share: the names
// and labels of a cluster's objects, its pods, and its store.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/daskform/terraform-provider-dask/internal/backend"
)

const (
	callTimeout  = 30 * time.Second
	fieldManager = "terraform-provider-dask"
)

// Kind is a type of object.
type Kind struct{ APIVersion, Name, Resource string }

// The kinds that the backend uses.
var (
	ConfigMaps      = Kind{"v1", "ConfigMap", "configmaps"}
	Secrets         = Kind{"v1", "Secret", "secrets"}
	Pods            = Kind{"v1", "Pod", "pods"}
	Events          = Kind{"v1", "Event", "events"}
	Services        = Kind{"v1", "Service", "services"}
	ServiceAccounts = Kind{"v1", "ServiceAccount", "serviceaccounts"}
	Deployments     = Kind{"apps/v1", "Deployment", "deployments"}
	ReplicaSets     = Kind{"apps/v1", "ReplicaSet", "replicasets"}
	Roles           = Kind{"rbac.authorization.k8s.io/v1", "Role", "roles"}
	RoleBindings    = Kind{"rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"}
)

// TypeMeta is what an object of this kind starts with.
func (k Kind) TypeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: k.APIVersion, Kind: k.Name}
}

// API is a client for one namespace. It stands in for client-go's clientset,
// which would triple the size of daskd and the memory of each replica.
type API struct {
	REST      *rest.RESTClient
	Namespace string
}

// NewAPI makes no call.
func NewAPI(config *rest.Config, namespace string) (API, error) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return API{}, err
	}
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = &corev1.SchemeGroupVersion, "/api"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	// The server's own flow control is fairer than the client's default of 5 calls a second.
	config.QPS, config.UserAgent, config.WarningHandler = -1, fieldManager, rest.NoWarnings{}
	client, err := rest.RESTClientFor(config)
	return API{client, namespace}, err
}

// In returns the same client for another namespace.
func (a API) In(namespace string) API { return API{a.REST, namespace} }

// Request starts a call on a collection, or with a name, on one object and its subresource.
func (a API) Request(verb string, kind Kind, name ...string) *rest.Request {
	root := "/apis"
	if kind.APIVersion == "v1" {
		root = "/api"
	}
	return a.REST.Verb(verb).AbsPath(append([]string{root, kind.APIVersion, "namespaces", a.Namespace, kind.Resource}, name...)...)
}

// apiError keeps Kubernetes' own words and type, and is also one of the backend's errors.
type apiError struct {
	error
	kind error
}

func (e apiError) Unwrap() []error { return []error{e.error, e.kind} }

// Classify marks an error as the backend's ErrNotFound, ErrConflict or ErrForbidden, if it is one.
func Classify(err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return apiError{err, backend.ErrNotFound}
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return apiError{err, backend.ErrConflict}
	case apierrors.IsForbidden(err):
		return apiError{err, backend.ErrForbidden}
	}
	return err
}

func call(ctx context.Context, request *rest.Request, body, into any) error {
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request.Body(data)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil || into == nil {
		return Classify(err)
	}
	data, _ := result.Raw() // its error is the one above
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("reading the answer of %s: %w", request.URL().Host, err)
	}
	return nil
}

func (a API) write(verb string, kind Kind, name ...string) *rest.Request {
	return a.Request(verb, kind, name...).SetHeader("Content-Type", runtime.ContentTypeJSON).Param("fieldManager", fieldManager)
}

// Get reads one object.
func (a API) Get(ctx context.Context, kind Kind, name string, into any) error {
	return call(ctx, a.Request(http.MethodGet, kind, name), nil, into)
}

// List returns the objects that match selectors of labels and of fields, either of which may be empty.
func List[T any](ctx context.Context, a API, kind Kind, labels, fields string) ([]T, error) {
	var list struct {
		Items []T `json:"items"`
	}
	err := call(ctx, a.Request(http.MethodGet, kind).Param("labelSelector", labels).Param("fieldSelector", fields), nil, &list)
	return list.Items, err
}

// Create adds an object, and replaces it with what the server stored.
func (a API) Create(ctx context.Context, kind Kind, object metav1.Object) error {
	return call(ctx, a.write(http.MethodPost, kind), object, object)
}

// TryCreate is Create, but stores nothing.
func (a API) TryCreate(ctx context.Context, kind Kind, object metav1.Object) error {
	return call(ctx, a.write(http.MethodPost, kind).Param("dryRun", metav1.DryRunAll), object, nil)
}

// Update replaces an object, if it is still at its resourceVersion.
func (a API) Update(ctx context.Context, kind Kind, object metav1.Object) error {
	return call(ctx, a.write(http.MethodPut, kind, object.GetName()), object, object)
}

// Apply makes our fields of an object as given, and leaves others' alone.
func (a API) Apply(ctx context.Context, kind Kind, object metav1.Object) error {
	request := a.write(http.MethodPatch, kind, object.GetName()).SetHeader("Content-Type", string(types.ApplyPatchType))
	return call(ctx, request.Param("force", "true"), object, nil)
}

// Delete succeeds if the object is absent.
func (a API) Delete(ctx context.Context, kind Kind, name string, options metav1.DeleteOptions) error {
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	err := call(ctx, a.Request(http.MethodDelete, kind, name).SetHeader("Content-Type", runtime.ContentTypeJSON), options, nil)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// DeletePod gives a pod no time to drain: that is over, or not to be had.
func (a API) DeletePod(ctx context.Context, name string) error {
	// With 0 the pod would leave the list before its processes had ended.
	return a.Delete(ctx, Pods, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))})
}
