package source

import (
	stdjson "encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// deliveredAnnotation, on a workload whose template others have added to, is the digest of the template without their additions.
const deliveredAnnotation = "berth.dev/delivered-digest"

var (
	managedFieldsPath = []string{"metadata", "managedFields"}
	managerShape      = rawjson.NewShape("manager operation subresource time")
)

// keepOwners adds to a reduced workload or budget those of its list of managedFields that tell what the next apply removes.
// They name fields and hold no values, but for the keys of lists that a snapshot keeps anyway.
func (r *reducer) keepOwners(reduced []byte, k *kind, object, list, digest []byte) []byte {
	if k.Template == "" && k.Kind != "PodDisruptionBudget" {
		return reduced
	}
	if list == nil || rawjson.Get(reduced, "metadata", "ownerReferences") != nil {
		return reduced
	}
	entries, _ := rawjson.Elements(list) // what cannot be read tells nothing
	annotated := func(key string) bool { return rawjson.Get(reduced, "metadata", "annotations", key) != nil }
	informative := func(entry []byte) bool {
		operation := metav1.ManagedFieldsOperationType(rawjson.Text(rawjson.Get(entry, "operation")))
		return delivery.Informative(string(rawjson.Text(rawjson.Get(entry, "manager"))), operation, annotated)
	}
	if !slices.ContainsFunc(entries, informative) {
		return reduced
	}
	kept, needed, writers := []byte{'['}, false, 0
	for _, entry := range entries {
		head, err := managerShape.Keep(nil, entry)
		if err != nil || string(rawjson.Get(head, "subresource")) == `"status"` {
			continue
		}
		fields := rawjson.Get(entry, "fieldsV1")
		if rawjson.Get(fields, "f:spec", "f:template") != nil || rawjson.Get(fields, "f:spec", "f:jobTemplate") != nil {
			writers++
		}
		if fields, err = k.shape().KeepOwned(nil, fields); err == nil && len(fields) > 0 {
			kept = append(append(kept, rawjson.Set(head, fields, "fieldsV1")...), ',')
			needed = needed || informative(head)
		}
	}
	if !needed {
		return reduced
	}
	if writers > 1 && rawjson.Get(object, k.templatePath(digestPath...)...) == nil {
		if other := r.deliveredDigest(k, object); other != nil && !slices.Equal(other, digest) {
			reduced = rawjson.Set(reduced, other, "metadata", "annotations", deliveredAnnotation)
		}
	}
	kept[len(kept)-1] = ']'
	return rawjson.Set(reduced, kept, managedFieldsPath...)
}

// deliveredDigest returns the value of deliveredAnnotation, or nil if there is no telling.
func (r *reducer) deliveredDigest(k *kind, object []byte) []byte {
	live := &unstructured.Unstructured{}
	if utiljson.Unmarshal(object, &live.Object) != nil {
		return nil
	}
	delivered, _ := stdjson.Marshal(delivery.Delivered(live)) // it came from JSON
	template := rawjson.Get(delivered, k.templatePath()...)
	if template == nil {
		return nil
	}
	digest, _ := r.digest(template)
	return digest
}
