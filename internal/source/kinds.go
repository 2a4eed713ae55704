package source

import (
	"bytes"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

const metadataFields = `metadata{name generateName namespace uid generation creationTimestamp deletionTimestamp
		labels ownerReferences{apiVersion kind name uid controller} annotations{` + api.Annotations + delivery.Annotations + `}}`

// A kind is a resource that a snapshot holds, ready for reading.
type kind struct {
	*api.Resource
	rank             int // its place in kinds
	shape            func() *rawjson.Shape
	template, digest []string // paths
}

var (
	kinds, kindsByName = indexKinds()
	podKind            = kindsByName[api.Pods.GroupVersionKind().GroupKind()]
)

func indexKinds() (list []*kind, index map[schema.GroupKind]*kind) {
	index = map[schema.GroupKind]*kind{}
	for rank, r := range api.All {
		k := &kind{r, rank, sync.OnceValue(func() *rawjson.Shape {
			shape := rawjson.NewShape("apiVersion kind " + metadataFields + " " + r.Fields)
			if r == api.Pods {
				shape.DropElements(isTokenVolume, "spec", "volumes")
				shape.DropElements(isRoutineCondition, "status", "conditions")
			}
			shape.Watch(sawLastApplied, lastAppliedPath...)
			shape.Watch(sawOwners, managedFieldsPath...)
			if r.Template != "" {
				shape.Watch(sawTemplate, strings.Split(r.Template, ".")...)
			}
			return shape
		}), nil, nil}
		k.template = strings.Split(r.Template, ".")
		k.digest = k.templatePath(digestPath...)
		list, index[r.GroupVersionKind().GroupKind()] = append(list, k), k
	}
	return list, index
}

// kindOf returns nil for a type that snapshots leave out. Versions of one kind
// spell alike what is kept of them, so all are read as the current one.
func kindOf(t typeMeta) *kind {
	group, _, grouped := strings.Cut(t.apiVersion, "/")
	if !grouped {
		group = ""
	}
	return kindsByName[schema.GroupKind{Group: group, Kind: t.kind}]
}

// isTokenVolume spots the volume that every pod is given under a random name,
// which would keep like pods from sharing their volumes.
func isTokenVolume(volume []byte) bool {
	return bytes.HasPrefix(rawjson.Get(volume, "name"), []byte(`"kube-api-access-`)) && rawjson.Get(volume, "projected") != nil
}

func isRoutineCondition(condition []byte) bool {
	switch v1.PodConditionType(rawjson.Text(rawjson.Get(condition, "type"))) {
	case v1.PodReady, v1.DisruptionTarget, v1.PodResizePending, v1.PodResizeInProgress:
		return false
	case v1.PodScheduled:
		return string(rawjson.Get(condition, "status")) == `"True"`
	}
	return true
}
