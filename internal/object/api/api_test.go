package api_test

import (
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func TestEveryResourceIsComplete(t *testing.T) {
	seen := sets.New[string]()
	for _, r := range api.All {
		if r.APIVersion == "" || r.Kind == "" || r.Name == "" || seen.Has(r.String()) {
			t.Errorf("%+v lacks a name of its own", *r)
		}
		seen.Insert(r.String())
		if r.Without == "" && r != api.Nodes && r != api.Pods {
			t.Errorf("%s does not say what goes unchecked without it", r)
		}
		if strings.Count(r.Fields, "{") != strings.Count(r.Fields, "}") {
			t.Errorf("the braces in the fields of %s do not pair", r)
		}
		if r.Type == nil {
			continue
		}
		if kinds, _, _ := scheme.Scheme.ObjectKinds(r.Type); !slices.Contains(kinds, r.GroupVersionKind()) {
			t.Errorf("%s has the Go type of %v", r, kinds)
		}
	}
}

func TestRolesGrantJustWhatIsRead(t *testing.T) {
	listed := slices.Clone(api.All)
	for _, a := range (adapter.Catalog{}).All() {
		listed = append(listed, &api.Resource{APIVersion: a.Group + "/v1", Name: a.Resource})
	}
	for _, c := range []struct {
		file, verb string
		read       []*api.Resource
	}{
		{"reader/clusterrole.yaml", "list", listed},
		{"reader/clusterrole.yaml", "watch", slices.DeleteFunc(slices.Clone(api.All), func(r *api.Resource) bool { return r == api.NodeMetrics })},
		{"rbac.yaml", "list", api.Watched(release.Newest)},
		{"rbac.yaml", "watch", api.Watched(release.Newest)},
	} {
		granted := sets.New[string]()
		for _, object := range fixture.Read(t, fixture.Path(t, "deploy", c.file)) {
			role, ok := object.(*rbacv1.ClusterRole)
			if !ok {
				continue
			}
			for _, rule := range role.Rules {
				for _, group := range rule.APIGroups {
					for _, name := range rule.Resources {
						if slices.Contains(rule.Verbs, c.verb) {
							granted.Insert(strings.TrimSuffix(name+"."+group, "."))
						}
					}
				}
			}
		}
		for _, r := range c.read {
			if !granted.Has(r.String()) {
				t.Errorf("deploy/%s does not let berth %s %s", c.file, c.verb, r)
			}
			granted.Delete(r.String())
		}
		if len(granted) > 0 {
			t.Errorf("deploy/%s lets berth %s %v, which it does not read", c.file, c.verb, sets.List(granted))
		}
	}
}
