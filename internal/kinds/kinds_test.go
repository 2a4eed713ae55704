package kinds

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-scheduler/berth/internal/admission"
)

func TestEveryRowIsComplete(t *testing.T) {
	for _, k := range BuiltIn {
		object, err := scheme.Scheme.New(schema.GroupVersionKind{Group: k.Group, Version: "v1", Kind: k.Name})
		if err != nil || k.Short == "" || k.Style == Operated || k.describe == nil {
			t.Fatalf("%s lacks its group, short name, style or description: %v", k.Name, err)
		}
		set := Describe(object)
		if _, path := admission.Template(object); k.Style != Bare && (path == nil || k.Owner.Kind == "") {
			t.Errorf("%s has no template that admission knows, or its pods name no owner", k.Name)
		}
		if k.Rolls != (set.Rollout.Type == RollingUpdate) || k.Rolls && len(k.HashLabels) == 0 {
			t.Errorf("%s: Rolls is %v, but it has rollout %q and tells revisions apart by %v", k.Name, k.Rolls, set.Rollout.Type, k.HashLabels)
		}
		if k.Scalable() {
			if k.Scale(object, 7); Describe(object).Replicas != 7 {
				t.Errorf("%s does not read the replicas that it writes", k.Name)
			}
		}
	}
}

func TestNoCustomKindIsListedTwice(t *testing.T) {
	var seen []schema.GroupKind
	for kind, effect := range listed() {
		if effect == Unknown || slices.Contains(seen, kind) {
			t.Errorf("%s has no effect, or a second one", kind)
		}
		seen = append(seen, kind)
	}
}
