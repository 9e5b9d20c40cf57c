package kubernetes

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daskform/terraform-provider-dask/internal/backend"
	"github.com/daskform/terraform-provider-dask/internal/backend/kubernetes/kube"
	"github.com/daskform/terraform-provider-dask/internal/spec"
)

func allow(group, resource, verbs string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: strings.Fields(verbs), ResourceNames: names}
}

func role(meta metav1.ObjectMeta, rules []rbacv1.PolicyRule) *rbacv1.Role {
	return &rbacv1.Role{TypeMeta: kube.Roles.TypeMeta(), ObjectMeta: meta, Rules: rules}
}

// bindHead gives the head the Role that has the binding's name.
func (c connected) bindHead(meta metav1.ObjectMeta, cluster *spec.Cluster) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		TypeMeta: kube.RoleBindings.TypeMeta(), ObjectMeta: meta,
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kube.Roles.Name, Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: c.Namespace, Name: c.HeadAccount(cluster)}},
	}
}

// headRules name objects wherever RBAC can: it cannot limit a create or a list by label.
func (c connected) headRules() []rbacv1.PolicyRule {
	anchor := c.ObjectName(kube.Anchor)
	return []rbacv1.PolicyRule{
		allow("", "pods", "create get list watch delete"),
		allow("", "pods/log", "get"),
		allow("", "events", "list watch"),
		allow("", "configmaps", "create list watch"),
		allow("", "configmaps", "get update delete", anchor),
		allow("", "configmaps", "update", c.RecordName(backend.HeadKey)),
		allow("", "secrets", "create"),
		allow("", "secrets", "get list watch update",
			c.ObjectName(backend.AuthoritySecret), c.ObjectName(backend.AccessSecret), c.ObjectName(backend.ViewerSecret)),
	}
}

// planRules are enough for terraform plan and daskctl status, and let no one run code.
func (c connected) planRules() []rbacv1.PolicyRule {
	head := c.ObjectName(kube.Head)
	return []rbacv1.PolicyRule{
		allow("", "configmaps", "list"),
		allow("", "pods", "list"),
		allow("", "events", "list"),
		allow("", "pods/portforward", "create get"),
		allow("", "secrets", "get", c.ObjectName(backend.ViewerSecret)),
		allow("", "services", "get", head, c.ObjectName(externalPart)),
		allow("", "serviceaccounts", "get", head, c.ObjectName(kube.Worker)),
		allow("apps", "deployments", "get", head),
		allow(rbacv1.GroupName, "roles", "get", head, c.ObjectName(planPart), c.ObjectName(connectPart)),
		allow(rbacv1.GroupName, "rolebindings", "get", head),
	}
}

// connectRules add daskctl run, connect and logs, and change nothing.
func (c connected) connectRules() []rbacv1.PolicyRule {
	return append(c.planRules(), allow("", "secrets", "get", c.ObjectName(backend.AccessSecret)), allow("", "pods/log", "get"))
}
