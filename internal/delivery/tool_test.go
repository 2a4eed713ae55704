package delivery

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func TestDeliverer(t *testing.T) {
	const (
		whole   = `fieldsV1: {"f:spec": {"f:selector": {}}}`
		patch   = `fieldsV1: {"f:spec": {"f:replicas": {}}}`
		earlier = `time: "2026-01-01T00:00:00Z", `
		later   = `time: "2026-02-01T00:00:00Z", `
		helm3   = `{manager: helm, operation: Update, ` + earlier + whole + `}`
	)
	for name, c := range map[string]struct {
		metadata   string
		tool       Tool
		serverSide bool
	}{
		"a label that any chart writes":    {`labels: {app.kubernetes.io/managed-by: Helm}`, "", false},
		"Argo CD took over from Helm":      {`annotations: {meta.helm.sh/release-name: a, argocd.argoproj.io/tracking-id: b}`, ArgoCD, false},
		"Flux took over from Helm":         {`managedFields: [` + helm3 + `, {manager: kustomize-controller, operation: Apply, ` + later + whole + `}]`, Flux, true},
		"a later patch on the server side": {`managedFields: [` + helm3 + `, {manager: kubectl, operation: Apply, ` + later + patch + `}]`, Helm, false},
		"a manager with its own name":      {`managedFields: [{manager: ci, operation: Apply, ` + whole + `}]`, "", true},
		"only a controller's patch":        {`managedFields: [{manager: scaler, operation: Apply, ` + patch + `}]`, "", false},
		"Helm within another program": {
			`managedFields: [{manager: deployer, operation: Update, fieldsV1: {"f:metadata": {"f:annotations": {"f:meta.helm.sh/release-name": {}}}}}]`, Helm, false,
		},
	} {
		var meta metav1.ObjectMeta
		if err := yaml.UnmarshalStrict([]byte(c.metadata), &meta); err != nil {
			t.Fatal(err)
		}
		if d := delivererOf(&meta); d.tool != c.tool || d.serverSide() != c.serverSide {
			t.Errorf("%s: tool %q, server-side %v", name, d.tool, d.serverSide())
		}
	}
}
