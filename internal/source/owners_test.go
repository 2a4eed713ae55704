package source

import (
	"strings"
	"testing"
)

func TestOwnersAreReduced(t *testing.T) {
	const (
		container = `{"f:spec":{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"c\"}":{%s}}}}}}`
		env       = `"f:env":{"k:{\"name\":\"PASSWORD\"}":{".":{},"f:value":{}}}`
	)
	entry := func(manager, operation, fields string) string {
		return `{"manager":"` + manager + `","operation":"` + operation + `","fieldsV1":` + strings.Replace(container, "%s", fields, 1) + `}`
	}
	image, status := entry("ci", "Apply", `"f:image":{}`), `{"manager":"m","operation":"Apply","subresource":"status","fieldsV1":{"f:status":{"f:replicas":{}}}}`
	for name, c := range map[string]struct{ kind, entries, want string }{
		"dropped fields go":                 {"Deployment", entry("ci", "Apply", `"f:image":{},`+env) + "," + status, image},
		"an owner of only those goes whole": {"Deployment", image + "," + entry("kubectl-set", "Update", env), image},
		"they add nothing to the record":    {"Deployment", entry("kubectl-client-side-apply", "Update", `"f:image":{}`), ""},
		"other kinds need none":             {"Service", image, ""},
		"nonsense":                          {"Deployment", `3,{"operation":"Apply","fieldsV1":[]},{"operation":"Apply"}`, ""},
	} {
		version := map[string]string{"Deployment": "apps/v1", "Service": "v1"}[c.kind]
		k := kindOf(typeMeta{version, c.kind})
		once, err := new(reducer).reduce(nil, k, []byte(`{"metadata":{"name":"a","managedFields":[`+c.entries+`]}}`))
		want := `{"metadata":{"name":"a"}}`
		if c.want != "" {
			want = `{"metadata":{"name":"a","managedFields":[` + c.want + `]}}`
		}
		twice, _ := new(reducer).reduce(nil, k, once)
		if err != nil || string(once) != want || string(twice) != want {
			t.Errorf("%s: %v\nonce  %s\ntwice %s\nwant  %s", name, err, once, twice, want)
		}
	}
}
