package delivery

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// A Tool is a program that applies manifests. The zero Tool is one that berth does not know.
type Tool string

// Flux stands for a Kustomization. What a Flux HelmRelease delivers is Helm's.
const (
	Kubectl Tool = "kubectl"
	Helm    Tool = "Helm"
	ArgoCD  Tool = "Argo CD"
	Flux    Tool = "Flux"
)

const (
	helmRelease     = "meta.helm.sh/release-name"
	helmNamespace   = "meta.helm.sh/release-namespace"
	helmPolicy      = "helm.sh/resource-policy"
	helmHook        = "helm.sh/hook"
	helmHookWeight  = "helm.sh/hook-weight"
	helmHookPolicy  = "helm.sh/hook-delete-policy"
	argoTrackingID  = "argocd.argoproj.io/tracking-id"
	argoHook        = "argocd.argoproj.io/hook"
	argoHookPolicy  = "argocd.argoproj.io/hook-delete-policy"
	argoWave        = "argocd.argoproj.io/sync-wave"
	argoOptions     = "argocd.argoproj.io/sync-options"
	fluxName        = "kustomize.toolkit.fluxcd.io/name"
	fluxNamespace   = "kustomize.toolkit.fluxcd.io/namespace"
	fluxApply       = "kustomize.toolkit.fluxcd.io/ssa"
	fluxReconcile   = "kustomize.toolkit.fluxcd.io/reconcile"
	fluxForce       = "kustomize.toolkit.fluxcd.io/force"
	fluxPrune       = "kustomize.toolkit.fluxcd.io/prune"
	fluxHelmRelease = "helm.toolkit.fluxcd.io/name"
	instanceLabel   = "app.kubernetes.io/instance"

	clientSideManager = "kubectl-client-side-apply"
)

// Annotations are those that this package reads, besides the record of the last apply, with spaces between.
const Annotations = helmRelease + " " + helmNamespace + " " + helmPolicy + " " + helmHook + " " + helmHookWeight + " " + helmHookPolicy + " " +
	argoTrackingID + " " + argoHook + " " + argoHookPolicy + " " + argoWave + " " + argoOptions + " " +
	fluxApply + " " + fluxReconcile + " " + fluxForce + " " + fluxPrune

// managers are the names under which the tools appear in managedFields.
var managers = map[string]struct {
	tool   Tool
	yields bool // it stops at a conflict unless told to force it
}{
	clientSideManager:      {Kubectl, true},
	"kubectl":              {Kubectl, true},
	"helm":                 {Helm, true},
	"helm-controller":      {Helm, false},
	"argocd-controller":    {ArgoCD, false},
	"kustomize-controller": {Flux, false},
}

// Informative reports whether an entry of managedFields says more of how its object is
// delivered than the record of the last apply does. annotated tells which annotations the object has.
func Informative(manager string, operation metav1.ManagedFieldsOperationType, annotated func(key string) bool) bool {
	return operation == metav1.ManagedFieldsOperationApply || managers[manager].tool == ArgoCD || annotated(helmRelease)
}

// A deliverer is whoever applied an object last, and so is taken to apply it next.
type deliverer struct {
	tool  Tool
	entry *metav1.ManagedFieldsEntry // nil if managedFields do not show it
}

func (d deliverer) serverSide() bool {
	return d.entry != nil && d.entry.Operation == metav1.ManagedFieldsOperationApply
}

// delivererOf trusts managedFields above marks, which a tool leaves behind when another takes over.
func delivererOf(live metav1.Object) deliverer {
	var whole, partial []deliverer
	for _, entry := range live.GetManagedFields() {
		d, fields := deliverer{managers[entry.Manager].tool, &entry}, fieldsOf(entry)
		if d.tool == "" && fields.Has(fieldpath.MakePathOrDie("metadata", "annotations", helmRelease)) {
			d.tool = Helm // it takes the name of the program that it is built into
		}
		switch {
		case entry.Subresource != "":
		case d.serverSide() && slices.ContainsFunc(requiredFields, fields.Has), !d.serverSide() && d.tool != "":
			whole = append(whole, d)
		case d.tool != "":
			partial = append(partial, d)
		}
	}
	if len(whole) == 0 {
		whole = partial
	}
	if len(whole) > 0 {
		return slices.MaxFunc(whole, func(a, b deliverer) int {
			return cmp.Or(cmp.Or(a.entry.Time, &metav1.Time{}).Compare(cmp.Or(b.entry.Time, &metav1.Time{}).Time), strings.Compare(b.entry.Manager, a.entry.Manager))
		})
	}
	switch annotations := live.GetAnnotations(); {
	case annotations[argoTrackingID] != "":
		return deliverer{tool: ArgoCD}
	case annotations[v1.LastAppliedConfigAnnotation] != "":
		return deliverer{tool: Kubectl}
	case live.GetLabels()[fluxName] != "":
		return deliverer{tool: Flux}
	case annotations[helmRelease] != "":
		return deliverer{tool: Helm}
	}
	return deliverer{}
}

// Every whole manifest of a workload has one of requiredFields. An apply with none was only a patch.
var requiredFields = []fieldpath.Path{
	fieldpath.MakePathOrDie("spec", "selector"),
	fieldpath.MakePathOrDie("spec", "schedule"),
	fieldpath.MakePathOrDie("spec", "template", "spec", "restartPolicy"),
}

// owns reports whether the next apply treats an entry's fields as its own.
func (d deliverer) owns(entry metav1.ManagedFieldsEntry, live metav1.Object) bool {
	switch {
	case entry.Subresource != "":
		return false
	case entry.Manager == d.entry.Manager:
		return entry.Operation == d.entry.Operation || d.tool == Helm
	case d.tool == Flux:
		return strings.HasPrefix(entry.Manager, "kubectl") && !says(live, fluxApply, "Merge")
	}
	return d.tool == Kubectl && entry.Manager == clientSideManager
}

// items splits an annotation that is a list, in lower case.
func items(object metav1.Object, key string) []string {
	return strings.FieldsFunc(strings.ToLower(object.GetAnnotations()[key]), func(r rune) bool { return r == ',' || r == ' ' })
}

// says reports whether an annotation is, or lists, a value.
func says(object metav1.Object, key, value string) bool {
	return slices.Contains(items(object, key), strings.ToLower(value))
}
