package source

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/release"
)

// servedAs checks an object's type against the built-in ones. It explains a version that
// has been retired, and faults one that never was. Custom types are taken on trust.
func servedAs(o *item, r release.Release) (unserved string, fault *Error) {
	if name := o.apiVersion + " " + o.kind; !isASCII(name) {
		return "", o.fault("kind", fmt.Sprintf("%+q is not a type: those are plain ASCII", name), "")
	}
	gvk := o.groupVersionKind()
	if known, err := scheme.Scheme.New(gvk); err == nil {
		retired, ok := known.(interface{ APILifecycleRemoved() (major, minor int) })
		if !ok {
			return "", nil
		}
		if _, minor := retired.APILifecycleRemoved(); minor <= r.Minor {
			return fmt.Sprintf("%s %s has not been served since Kubernetes 1.%d%s", o.apiVersion, o.kind, minor, successor(o.kind)), nil
		}
		return "", nil
	}
	if isCustomGroup(gvk.Group) {
		return "", nil
	}
	versions := builtInVersions()
	if strings.Contains(gvk.Version, "alpha") || strings.Contains(gvk.Version, "beta") {
		if versions[o.kind] != "" || o.kind == "PodSecurityPolicy" {
			return fmt.Sprintf("%s %s is not served by Kubernetes 1.%d%s", o.apiVersion, o.kind, r.Minor, successor(o.kind)), nil
		}
	}
	cause := fmt.Sprintf("%s has no kind %s", o.apiVersion, o.kind)
	if version := versions[o.kind]; version != "" {
		return "", o.fault("apiVersion", cause, "use apiVersion: "+version)
	}
	if meant, ok := nearmiss.Best(o.kind, slices.Sorted(maps.Keys(versions))); ok {
		return "", o.fault("kind", cause, fmt.Sprintf("did you mean %s?", meant))
	}
	if strings.Contains(gvk.Group, ".") {
		return "", nil // newer than the libraries, perhaps
	}
	return "", o.fault("kind", cause, "")
}

// isCustomGroup relies on the API server's demand that a custom group have a dot.
func isCustomGroup(group string) bool {
	return strings.Contains(group, ".") && !scheme.Scheme.IsGroupRegistered(group)
}

// isMistyped reports whether t is a slip for a kind that snapshots hold, which must not be dropped in silence.
func isMistyped(t typeMeta) bool {
	if !isASCII(t.apiVersion + t.kind) {
		return true
	}
	gvk := t.groupVersionKind()
	if scheme.Scheme.Recognizes(gvk) || isCustomGroup(gvk.Group) {
		return false
	}
	return slices.ContainsFunc(kinds, func(k *kind) bool {
		_, near := nearmiss.Best(t.kind, []string{k.Kind})
		return near || t.kind == k.Kind
	})
}

func successor(kind string) string {
	if version := builtInVersions()[kind]; version != "" {
		return "; use " + version
	}
	return ""
}

// builtInVersions maps each built-in kind to its newest stable apiVersion.
func builtInVersions() map[string]string {
	versions := map[string]string{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		if len(gvk.Version) == len("v1") {
			versions[gvk.Kind] = max(versions[gvk.Kind], gvk.GroupVersion().String())
		}
	}
	return versions
}

// otherClusterScoped are the common kinds without a namespace, besides those of a snapshot.
var otherClusterScoped = sets.New(
	"APIService", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition",
	"FlowSchema", "IngressClass", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "PodSecurityPolicy",
	"PriorityLevelConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	"ValidatingWebhookConfiguration", "VolumeAttributesClass",
)

func isNamespaced(gk schema.GroupKind) bool {
	if k := kindsByName[gk]; k != nil {
		return k.Namespaced
	}
	return gk.Group != ownGroup && !otherClusterScoped.Has(gk.Kind)
}
