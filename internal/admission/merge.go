package admission

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

const helmReleaseAnnotation = "meta.helm.sh/release-name"

// Merge returns, defaulted, what the server would hold after `kubectl apply`
// of a manifest onto live, which must be defaulted too. A field that the
// manifest leaves out is removed if the last apply set it, and otherwise kept:
// so replicas that an autoscaler owns stay as they are.
func Merge(live runtime.Object, manifest []byte) (merged runtime.Object, templateChanged bool, err error) {
	modified, err := withoutServerFields(manifest)
	if err != nil {
		return nil, false, fmt.Errorf("read the manifest: %w", err)
	}
	original, err := lastApplied(live)
	if err != nil {
		return nil, false, fmt.Errorf("read annotation %s of the live object: %w", v1.LastAppliedConfigAnnotation, err)
	}
	current, err := json.Marshal(live)
	if err != nil {
		return nil, false, err
	}
	result, err := threeWay(live, original, modified, current)
	if err != nil {
		// The library's error quotes the item, which may be an environment variable.
		return nil, false, errors.New("cannot merge onto the live object: an item of a list lacks or repeats the field that identifies it, such as name or containerPort")
	}
	merged = reflect.New(reflect.TypeOf(live).Elem()).Interface().(runtime.Object)
	if custom, ok := merged.(*unstructured.Unstructured); ok {
		return custom, false, custom.UnmarshalJSON(result)
	}
	if err := utiljson.Unmarshal(result, merged); err != nil {
		return nil, false, fmt.Errorf("merge onto the live object: %w", err)
	}
	Default(merged)
	before, _ := Template(live)
	after, _ := Template(merged)
	return merged, !equality.Semantic.DeepEqual(before, after), nil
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

// withoutServerFields removes what an apply cannot change.
func withoutServerFields(document []byte) ([]byte, error) {
	var object map[string]any
	if err := utiljson.Unmarshal(document, &object); err != nil {
		return nil, err
	}
	for _, name := range [...]string{"apiVersion", "kind", "status"} {
		delete(object, name)
	}
	for _, name := range [...]string{"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(object, "metadata", name)
	}
	return json.Marshal(object)
}

// lastApplied returns the fields that the previous apply set, as far as live tells.
func lastApplied(live runtime.Object) ([]byte, error) {
	annotations := live.(metav1.Object).GetAnnotations()
	if recorded := annotations[v1.LastAppliedConfigAnnotation]; recorded != "" {
		return withoutServerFields([]byte(recorded))
	}
	template, path := Template(live)
	if template == nil || annotations[helmReleaseAnnotation] == "" {
		return nil, nil
	}
	// Helm removes what a chart no longer sets, but keeps its record in a
	// Secret, which berth never reads. Placement rules are taken to be the chart's.
	rules, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1.PodSpec{
		Affinity:                  template.Spec.Affinity,
		NodeSelector:              template.Spec.NodeSelector,
		Tolerations:               template.Spec.Tolerations,
		TopologySpreadConstraints: template.Spec.TopologySpreadConstraints,
		PriorityClassName:         template.Spec.PriorityClassName,
	})
	if err != nil {
		return nil, err
	}
	delete(rules, "containers")
	object := map[string]any{}
	if err := unstructured.SetNestedMap(object, rules, strings.Split(path.Child("spec").String(), ".")...); err != nil {
		return nil, err
	}
	return json.Marshal(object)
}
