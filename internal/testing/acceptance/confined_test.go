package acceptance

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// The policy repeats a pod's environment in its refusal, as a careless one would. Namespace calm has nothing wrong.
const confinedObjects = `# objects
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: calm}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: dev, namespace: team}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: dev, namespace: team}, rules: [
  {apiGroups: ["", apps], resources: [pods, events, persistentvolumeclaims, resourcequotas, deployments, replicasets], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: dev, namespace: calm}, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: dev, namespace: team}, roleRef: {kind: Role, name: dev}, subjects: [{kind: ServiceAccount, name: dev, namespace: team}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: dev, namespace: calm}, roleRef: {kind: Role, name: dev}, subjects: [{kind: ServiceAccount, name: dev, namespace: team}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-passwords}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "!has(object.spec.containers[0].env)", messageExpression: "'exceeded quota: ' + object.spec.containers[0].env[0].value"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-passwords}, spec: {policyName: no-passwords, validationActions: [Deny]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: small, namespace: team}, spec: {hard: {requests.ephemeral-storage: 1Gi}}}
`

func confinedDeployment(name, container, spec string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: team}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: app, %s}], %s}}}}
`, name, container, spec)
}

func TestWhyWithRightsInOneNamespace(t *testing.T) {
	const secret = "hunter2"
	c := kubetest.New(t)
	_, err := c.StartScheduler(t.Context(), nil)
	kubetest.Must(t, err)
	_, err = c.StartControllers(t.Context(), kubetest.ControllerOptions{Controllers: []string{"deployment", "replicaset", "resourcequota"}})
	kubetest.Must(t, err)
	kubectl := func(args ...string) string {
		out, err := c.Kubectl(t.Context(), args...)
		kubetest.Must(t, err)
		return out
	}
	kubetest.Must(t, c.Load(t.Context(), fixture.Parse(t, "# node\n"+fixture.Node{Name: "n1"}.String())...))
	kubectl("apply", "--validate=false", "-f", save(t, []byte(confinedObjects)))
	kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error {
		if _, err := c.Kubectl(ctx, "-n", "team", "run", "probe", "--image=app", "--env=A=b", "--dry-run=server"); err == nil || !strings.Contains(err.Error(), "no-passwords") {
			return fmt.Errorf("the policy is not in force: %w", err)
		}
		return nil
	}))
	kubectl("apply", "--validate=false", "-f", save(t, []byte("# workloads\n"+
		confinedDeployment("large", "resources: {requests: {cpu: 64}}", "")+
		confinedDeployment("stored", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: absent}}]")+
		confinedDeployment("greedy", "resources: {requests: {ephemeral-storage: 2Gi}}", "")+
		confinedDeployment("leaky", "env: [{name: PASSWORD, value: "+secret+"}]", ""))))

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	kubetest.Must(t, c.WriteKubeconfig(kubeconfig, c.Config.Host, strings.TrimSpace(kubectl("-n", "team", "create", "token", "dev"))))
	ask := func(args ...string) string {
		out, exit := berth(t, append([]string{"why", "--kubeconfig", kubeconfig, "--allow", "gaps,unchecked"}, args...)...)
		if exit != 1 || strings.Contains(string(out), secret) {
			t.Fatalf("berth why %s exits %d, or tells the secret:\n%s", args, exit, out)
		}
		return string(out)
	}
	says := func(text string, wants ...string) error {
		for _, want := range wants {
			if !strings.Contains(text, want) {
				return fmt.Errorf("no %q in\n%s", want, text)
			}
		}
		return nil
	}
	kubetest.Must(t, kubetest.Eventually(t.Context(), func(context.Context) error {
		return says(ask("-n", "team"), "1 Insufficient cpu", "the claim absent, which does not exist", "the ResourceQuota small has no room",
			"the ValidatingAdmissionPolicy no-passwords refuses", "could read only namespace team", "no permission to list statefulsets.apps")
	}))
	t.Log(ask("-n", "team"))
	kubetest.Must(t, says(kubectl("-n", "team", "get", "events"), secret))
	ask("-n", "team", "-o", "json")
	kubetest.Must(t, says(ask("-n", "team", "deployment/large"), "it asks for 64 cpu"))
	kubetest.Must(t, says(ask("-n", "calm"), "no permission to list events"))
}
