package delivery

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/berth-scheduler/berth/internal/admission"
)

// errListItem stands in for the libraries' errors, which quote the item: it may be an environment variable.
var errListItem = errors.New("cannot merge onto the live object: an item of a list lacks or repeats the field that identifies it, such as name or containerPort")

// Merge returns, defaulted, what the server would hold once whoever delivered live, which must
// be defaulted too, has applied a manifest. A field that the manifest leaves out is removed if
// that tool set it, and otherwise kept: so replicas that an autoscaler owns stay as they are.
// The error may be a [*Conflict], unless force is set.
func Merge(live runtime.Object, manifest []byte, force bool) (merged runtime.Object, err error) {
	modified, err := withoutServerFields(manifest)
	if err != nil {
		return nil, fmt.Errorf("read the manifest: %w", err)
	}
	d := delivererOf(live.(metav1.Object))
	_, custom := live.(*unstructured.Unstructured)
	replaces := Replaces(&unstructured.Unstructured{Object: modified}, live.(metav1.Object))
	if d.serverSide() && !replaces && !custom {
		merged, err = d.serverSideApply(live, modified, force)
	} else {
		merged, err = d.clientSideApply(live, modified, replaces)
	}
	if err != nil {
		return nil, err
	}
	admission.Default(merged)
	return merged, nil
}

// MergeAfter is Merge where the manifest that was last applied is known, so that all that it had and this one lacks goes.
func MergeAfter(live runtime.Object, previous, manifest []byte) (runtime.Object, error) {
	original, err1 := withoutServerFields(previous)
	modified, err2 := withoutServerFields(manifest)
	current, err3 := json.Marshal(live)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, fmt.Errorf("read the manifest: %w", err)
	}
	merged, err := mergeOnto(live, original, modified, current)
	if err == nil {
		admission.Default(merged)
	}
	return merged, err
}

// is reports whether a tool may be the deliverer. Where nothing shows who is, a manifest's annotations are taken at their word.
func (d deliverer) is(tool Tool) bool {
	return d.tool == tool || d.tool == "" || tool == ArgoCD && d.tool == Kubectl && d.entry == nil // both leave the same record
}

// Replaces reports whether a manifest takes the place of the live object whole, and so drops what others have set.
func Replaces(manifest, live metav1.Object) bool {
	return says(manifest, argoOptions, "Replace=true") && delivererOf(live).is(ArgoCD)
}

// An Update is what a tool does with an object that exists already.
type Update uint8

// All but the first are asked for by annotations.
const (
	InPlace          Update = iota // see [Merge]
	Leave                          // it stays as it is
	Recreate                       // it is deleted and made anew
	RecreateIfNeeded               // the same, if an immutable field changes
)

// UpdateOf says how a manifest reaches the live object of its name.
func UpdateOf(manifest, live metav1.Object) Update {
	either := func(key, value string) bool { return says(manifest, key, value) || says(live, key, value) }
	switch {
	case Replaces(manifest, live) && says(manifest, argoOptions, "Force=true"):
		return Recreate
	case (says(manifest, fluxApply, "IfNotPresent") || either(fluxApply, "Ignore") || either(fluxReconcile, "disabled")) && delivererOf(live).is(Flux):
		return Leave
	case either(fluxForce, "enabled") && delivererOf(live).is(Flux):
		return RecreateIfNeeded
	}
	return InPlace
}

func (d deliverer) clientSideApply(live runtime.Object, manifest map[string]any, replaces bool) (runtime.Object, error) {
	current, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	previous, err := d.previous(live, current, replaces)
	if err != nil {
		return nil, fmt.Errorf("read annotation %s of the live object: %w", v1.LastAppliedConfigAnnotation, err)
	}
	return mergeOnto(live, previous, manifest, current)
}

func mergeOnto(live runtime.Object, previous, manifest map[string]any, current []byte) (runtime.Object, error) {
	original, _ := json.Marshal(previous) // both came from JSON
	modified, _ := json.Marshal(manifest)
	result, err := threeWay(live, original, modified, current)
	if err != nil {
		return nil, errListItem
	}
	merged := reflect.New(reflect.TypeOf(live).Elem()).Interface().(runtime.Object)
	if err := utiljson.Unmarshal(result, merged); err != nil {
		return nil, fmt.Errorf("merge onto the live object: %w", err)
	}
	return merged, nil
}

// threeWay merges lists by their keys where the type declares them, as kubectl does.
func threeWay(kind runtime.Object, original, modified, current []byte) ([]byte, error) {
	if _, custom := kind.(*unstructured.Unstructured); custom {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		if err != nil {
			return nil, err
		}
		return jsonpatch.MergePatch(current, patch)
	}
	schema, err := strategicpatch.NewPatchMetaFromStruct(kind)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, schema, true)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, patch, schema)
}

// withoutServerFields decodes an object, less what an apply cannot change.
func withoutServerFields(document []byte) (object map[string]any, err error) {
	if err := utiljson.Unmarshal(document, &object); err != nil {
		return nil, err
	}
	for _, name := range [...]string{"apiVersion", "kind", "status"} {
		delete(object, name)
	}
	for _, name := range [...]string{"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object, "metadata", name)
	}
	return object, nil
}

// previous returns the fields that the previous apply set, as far as live tells. current is live as JSON.
func (d deliverer) previous(live runtime.Object, current []byte, replaces bool) (map[string]any, error) {
	meta := live.(metav1.Object)
	if record := meta.GetAnnotations()[v1.LastAppliedConfigAnnotation]; record != "" && d.tool != Helm && !replaces {
		return withoutServerFields([]byte(record))
	}
	object, err := withoutServerFields(current)
	switch {
	case err != nil, replaces:
		return object, err
	case d.tool == "", d.tool == Kubectl:
		return map[string]any{}, nil
	case d.entry != nil:
		// Helm keeps its record in a Secret, which berth never reads. What it owns is that, and defaults.
		own, others := d.fields(meta)
		object = ownedMembers(object, own, others)
	default:
		object = presumed(live, object)
	}
	if _, path := admission.Template(live); path != nil {
		// The server keeps this copy of serviceAccountName, and fills the name in from it again.
		unstructured.RemoveNestedField(object, strings.Split(path.Child("spec", "serviceAccount").String(), ".")...)
	}
	return object, nil
}

// presumed is what a tool is taken to have set where nothing records it: all of the spec but what others are known to write.
func presumed(live runtime.Object, object map[string]any) map[string]any {
	spec, _ := object["spec"].(map[string]any)
	switch live.(type) {
	case *v1.Pod, *v1.Node, *v1.PersistentVolume, *v1.PersistentVolumeClaim: // much of theirs is the cluster's doing
		return map[string]any{}
	case *batchv1.Job:
		delete(spec, "selector")
		for _, label := range [...]string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"} {
			unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
		}
	}
	for _, name := range [...]string{"replicas", "paused", "suspend"} {
		delete(spec, name)
	}
	if _, path := admission.Template(live); path != nil {
		unstructured.RemoveNestedField(object, slices.Concat(strings.Split(path.String(), "."), []string{"metadata", "annotations", "kubectl.kubernetes.io/restartedAt"})...)
	}
	if spec == nil {
		return map[string]any{}
	}
	return map[string]any{"spec": spec}
}
