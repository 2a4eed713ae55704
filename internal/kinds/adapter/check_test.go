package adapter

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func adapterOf(spec string) string {
	return `{apiVersion: berth.dev/v1, kind: Adapter, metadata: {name: caches.example.com}, spec: {kind: Cache, fields: {spec: {size: keep, pools: {size: keep}, template: keep}}, ` + spec + `}}`
}

func TestAnAdaptersMistakesAreNamed(t *testing.T) {
	for _, c := range [][2]string{
		{`set: []`, `spec.set: Invalid value: there is no such field; did you mean sets?`},
		{`ends: "yes"`, `spec.ends: Invalid value: must be true or false`},
		{`sets: [{replica: 1}]`, `spec.sets[0].replica: Invalid value: there is no such field; did you mean replicas?`},
		{`sets: [{replicas: two}]`, `spec.sets[0].replicas: Invalid value: must be a whole number`},
		{`sets: [{style: StatefulSet}]`, `spec.sets[0].style: Invalid value: must be one of Batch, Ordinal, PerNode, Replicated`},
		{`sets: [{pod: {spec: {containers: {name: c}}}}]`, `spec.sets[0].pod.spec.containers: Invalid value: cannot be an object`},
		{`sets: [{replicas: "${spec.size"}]`, `a ${ has no }`},
		{`sets: [{replicas: "${spec.size +}"}]`, `${spec.size +}: Syntax error`},
		{`sets: [{replicas: "${sepc.size}"}]`, `there is no variable sepc; did you mean spec?`},
		{`sets: [{replicas: "${double_(spec.size)}"}]`, `undeclared reference to 'double_'`},
		{`sets: [{replicas: "${spec.count * 2}"}]`, `spec.fields does not keep spec.count`},
		{`sets: [{$each: p in spec.pools, replicas: "${p.count}"}]`, `spec.fields does not keep spec.pools.count`},
		{`sets: [{$each: spec.pools}]`, `must be like "pool in spec.pools"`},
		{`sets: [{pod: {$each: p in spec.pools}}]`, `only an item of a list can be repeated`},
		{`sets: [{$if: spec.size}]`, `Unsupported value: "$if"`},
		{`let: {spec: 1}`, `spec.let.spec: Invalid value: a variable cannot have this name`},
	} {
		if _, errs := Parse(objects(t, adapterOf(c[0]))[0]); !strings.Contains(fmt.Sprint(errs), c[1]) {
			t.Errorf("%s: got %v", c[0], errs)
		}
	}
}

func TestWhatCannotBeExpandedIsAnError(t *testing.T) {
	const set = `sets: [{replicas: "${spec.size}", pod: "${spec.template}"}]`
	doubling := `a0: xxxxxxxx`
	for i := range 60 {
		doubling += fmt.Sprintf(`, a%d: ["${a%d}", "${a%[2]d}"]`, i+1, i)
	}
	for _, c := range [][3]string{
		{set, `size: three, template: ` + oneCore, `spec.size: must be a whole number`},
		{set, `size: -1, template: ` + oneCore, `spec.size: must not be negative`},
		{set, `size: 1, template: {spec: {containers: [{name: c, resources: {requests: {cpu: lots}}}]}}`, `spec.template.spec.containers[0].resources.requests.cpu: must be a quantity`},
		{`sets: [{$each: p in spec.pools}]`, `pools: 1`, `spec.pools: must be a list`},
		{`sets: [{replicas: "${spec.size * 2}"}]`, `size: three`, `${spec.size * 2}: no such overload`},
		{`let: {a: "${b}", b: "${a + 1}"}, sets: "${a}"`, ``, `a is defined by itself`},
		{`let: {` + doubling + `}, sets: "${a60}"`, ``, `more work than berth allows`},
		{`sets: "${upTo(5000).map(a, upTo(5000).map(b, a * b))}"`, ``, `cost limit exceeded`},
		{`sets: [{$each: "i in upTo(spec.size)"}]`, `size: 2000000000`, `upTo counts to 5000 at most`},
		{`sets: [{$each: "i in [1, 2]", replicas: 1, pod: "${spec.template}"}]`, `template: ` + oneCore, `two of its sets are named x`},
	} {
		a, errs := Parse(objects(t, adapterOf(c[0]))[0])
		if errs != nil {
			t.Fatal(errs)
		}
		if _, err := tryExpand(Catalog{}.With(a), objects(t, resourceOf("example.com/v1", "Cache", c[1]))); !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%.60s: got %v", c[0], err)
		}
	}
}

func TestReducingKeepsOnlyWhatIsNamed(t *testing.T) {
	a, _ := Parse(objects(t, adapterOf(""))[0])
	resource := objects(t, resourceOf("example.com/v1", "Cache", `size: 1, password: SECRET, pools: [{size: 2, token: SECRET, tolerations: [{key: SECRET}]}],
		template: {labels: {env: prod}, containers: [{name: c, args: [SECRET], env: [{name: A, value: SECRET}]}]}`))[0]
	asItIs := func(_ string, part map[string]any) (map[string]any, error) { return part, nil }
	once, _ := a.Reduce(resource, asItIs)
	twice, _ := a.Reduce(once, asItIs)
	first, _ := yaml.Marshal(once)
	second, _ := yaml.Marshal(twice)
	if text := string(first); strings.Contains(text, "SECRET") || !strings.Contains(text, "env: prod") ||
		!strings.Contains(text, "berth.dev/uncovered: spec.pools[0].tolerations=") || text != string(second) {
		t.Errorf("got\n%s\nand then\n%s", first, second)
	}
}
