package delivery

import (
	"bytes"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// fieldsOf returns what an entry owns: nothing, if it cannot be read.
func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := &fieldpath.Set{}
	if entry.FieldsV1 == nil || fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return &fieldpath.Set{}
	}
	return fields
}

// fields returns what the deliverer, which must have an entry, owns of an object, and what others do.
func (d deliverer) fields(live metav1.Object) (own, others *fieldpath.Set) {
	own, others = &fieldpath.Set{}, &fieldpath.Set{}
	for _, entry := range live.GetManagedFields() {
		if d.owns(entry, live) {
			own = own.Union(fieldsOf(entry))
		} else {
			others = others.Union(fieldsOf(entry))
		}
	}
	return own, others
}

// Delivered returns a live object without what others have added to it. It returns nil if
// managedFields do not tell, or if the record of the last apply is what the next goes by.
func Delivered(live *unstructured.Unstructured) map[string]any {
	d := delivererOf(live)
	if d.entry == nil || !d.serverSide() && d.tool != Helm && live.GetAnnotations()[v1.LastAppliedConfigAnnotation] != "" {
		return nil
	}
	own, others := d.fields(live)
	return ownedMembers(live.Object, own, others)
}

func ownedMembers(object map[string]any, own, others *fieldpath.Set) map[string]any {
	kept := map[string]any{}
	for name, member := range object {
		if part := ownedPart(member, fieldpath.PathElement{FieldName: &name}, own, others); part != nil {
			kept[name] = part
		}
	}
	return kept
}

// ownedPart returns what own covers of the value at one step down, or nil.
func ownedPart(whole any, step fieldpath.PathElement, own, others *fieldpath.Set) any {
	ownWithin, othersWithin := own.WithPrefix(step), others.WithPrefix(step)
	if ownWithin.Empty() {
		// To own an empty map is not to own what others have put in it.
		if own.Members.Has(step) && othersWithin.Empty() {
			return whole
		}
		return nil
	}
	switch whole := whole.(type) {
	case map[string]any:
		return ownedMembers(whole, ownWithin, othersWithin)
	case []any:
		var kept []any
		for _, item := range whole {
			fields, _ := item.(map[string]any)
			for step := range ownWithin.Children.All() {
				if step.Key != nil && hasKey(fields, *step.Key) {
					part := ownedMembers(fields, ownWithin.WithPrefix(step), othersWithin.WithPrefix(step))
					for _, key := range *step.Key {
						part[key.Name] = key.Value.Unstructured()
					}
					kept = append(kept, part)
				}
			}
		}
		if kept != nil {
			return kept
		}
	}
	return nil
}

func hasKey(item map[string]any, key value.FieldList) bool {
	for _, field := range key {
		if !value.Equals(value.NewValueInterface(item[field.Name]), field.Value) {
			return false
		}
	}
	return true
}
