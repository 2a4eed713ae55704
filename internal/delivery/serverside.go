package delivery

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
)

// A Conflict is a server-side apply that would change fields which others own.
type Conflict struct {
	Tool   Tool
	Causes []metav1.StatusCause // each names a field and its manager, and no value
}

func (c *Conflict) Error() string {
	causes := make([]string, len(c.Causes))
	for i, cause := range c.Causes {
		causes[i] = fmt.Sprintf("%s (%s)", strings.TrimPrefix(cause.Field, "."), cause.Message)
	}
	slices.Sort(causes)
	return fmt.Sprintf("%s applies it on the server side, and may not change %s; leave that out, or give --force-conflicts to both %[1]s and berth",
		c.Tool, strings.Join(causes, ", "))
}

// The schema of every built-in kind takes a while to read.
var typeConverter = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

// serverSideApply runs the API server's own field manager.
func (d deliverer) serverSideApply(live runtime.Object, manifest map[string]any, force bool) (runtime.Object, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(live)
	if err != nil {
		return nil, err
	}
	kind := kinds[0]
	live = live.DeepCopyObject()
	live.GetObjectKind().SetGroupVersionKind(kind)
	if err := d.takeOver(live.(metav1.Object), kind.GroupVersion().String()); err != nil {
		return nil, err
	}
	applied := &unstructured.Unstructured{Object: manifest}
	applied.SetGroupVersionKind(kind)
	manager, err := managedfields.NewDefaultFieldManager(typeConverter(), scheme.Scheme, scheme.Scheme, scheme.Scheme, kind, kind.GroupVersion(), "", nil)
	if err != nil {
		return nil, err
	}
	merged, err := manager.Apply(live, applied, d.entry.Manager, force || !managers[d.entry.Manager].yields)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsConflict(err) {
		return nil, &Conflict{d.tool, status.ErrStatus.Details.Causes}
	} else if err != nil {
		return nil, errListItem
	}
	merged.(metav1.Object).SetManagedFields(live.(metav1.Object).GetManagedFields()) // the new ones hold the time of day
	return merged, nil
}

// takeOver folds the entries that the deliverer treats as its own into one.
func (d deliverer) takeOver(live metav1.Object, apiVersion string) error {
	own, _ := d.fields(live)
	text, err := own.ToJSON()
	folded := *d.entry
	folded.FieldsV1 = metav1.NewFieldsV1(string(text))
	entries := append(slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return d.owns(entry, live) }), folded)
	for i := range entries {
		entries[i].APIVersion, entries[i].FieldsType = apiVersion, "FieldsV1" // versions of a kind spell these fields alike
	}
	live.SetManagedFields(entries)
	return err
}
