package kinds

import (
	_ "embed"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Effect is what applying a custom resource does to the pods of a cluster.
type Effect uint8

// A kind is Unknown if neither the table nor its fields tell.
const (
	Unknown Effect = iota
	NoPods
	Pods
)

//go:embed custom.txt
var customKinds string

var effects = sync.OnceValue(func() map[schema.GroupKind]Effect { return maps.Collect(listed()) })

func listed() iter.Seq2[schema.GroupKind, Effect] {
	names := map[string]Effect{"pods": Pods, "none": NoPods}
	return func(yield func(schema.GroupKind, Effect) bool) {
		for line := range strings.Lines(customKinds) {
			words := strings.Fields(line)
			for i := 2; i < len(words) && words[0] != "#"; i++ {
				if !yield(schema.GroupKind{Group: words[1], Kind: words[i]}, names[words[0]]) {
					return
				}
			}
		}
	}
}

// EffectOf tells by its kind, or else by its fields, whether an object may lead to pods.
func EffectOf(object *unstructured.Unstructured) Effect {
	kind := object.GroupVersionKind().GroupKind()
	for _, name := range []string{kind.Kind, "*"} {
		if effect := effects()[schema.GroupKind{Group: kind.Group, Kind: name}]; effect != Unknown {
			return effect
		}
	}
	for name, value := range object.Object {
		if name != "metadata" && name != "status" && hasPodFields(value) {
			return Pods
		}
	}
	return Unknown
}

// hasPodFields looks, at any depth, for a field that an operator would copy to a pod or count pods by.
func hasPodFields(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasPodFields)
	case map[string]any:
		for name, inner := range value {
			if isPodField(name, inner) || hasPodFields(inner) {
				return true
			}
		}
	}
	return false
}

// isPodField goes by the value's type too: "resources" is also a list in every policy that names kinds.
func isPodField(name string, value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) > 0 && slices.Contains([]string{"containers", "tolerations", "topologySpreadConstraints", "volumeClaimTemplates"}, name)
	case map[string]any:
		if name == "resources" {
			return value["requests"] != nil || value["limits"] != nil
		}
		return len(value) > 0 && slices.Contains([]string{"nodeSelector", "nodeAffinity", "podAffinity", "podAntiAffinity", "podTemplate", "image"}, name)
	case string:
		return value != "" && (name == "image" || name == "priorityClassName")
	case int64, float64:
		return name == "replicas" || name == "replicaCount" || name == "instances"
	}
	return false
}
