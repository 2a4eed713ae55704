package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// A breakage is a cluster, a workload that runs on it, and a change to that which may get it stuck.
type breakage struct{ nodes, sound, broken string }

func randomBreakage(seed uint64) breakage {
	dice := rand.New(rand.NewPCG(seed, 15))
	var b breakage
	nodes := 2 + dice.IntN(3)
	for i := range nodes + 1 {
		pool, spec := "general", ""
		if i == nodes {
			pool, spec = "batch", "taints: [{key: batch, effect: NoSchedule}]"
		}
		b.nodes += fixture.Node{Name: fmt.Sprint("n", i), Spec: spec, Labels: fmt.Sprintf("pool: %s, %s: zone-%d", pool, fixture.Zone, i%2)}.String() + "\n---\n"
	}

	// The kinds take turns, so that a few seeds cover them all.
	kind := []string{"DaemonSet", "Deployment", "StatefulSet"}[seed%3]
	own, port, rules := fmt.Sprint("replicas: ", nodes), "", ""
	switch kind {
	case "DaemonSet":
		own = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
	case "StatefulSet":
		own += ", serviceName: web, podManagementPolicy: " + []string{"OrderedReady", "Parallel"}[dice.IntN(2)]
	}
	switch n := dice.IntN(3); {
	case n == 0 || n == 2 && kind == "DaemonSet":
		port = "{containerPort: 9000, hostPort: 9000}"
	case n == 1:
		rules = fixture.Apart("web", fixture.Host) + ", "
	}
	cpu, image := fmt.Sprint(500+100*dice.IntN(20), "m"), "app:1"
	write := func() string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web, namespace: default}, spec: {%s, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {%s containers: [{name: main, image: "%s", ports: [%s], resources: {requests: {cpu: %s}}}]}}}}`, kind, own, rules, image, port, cpu)
	}
	b.sound, image = write(), "app:2"
	faults := []func(){
		func() {}, // the rollout alone may deadlock
		func() { cpu = fmt.Sprint(4100+100*dice.IntN(8), "m") },
		func() { rules += "priorityClassName: absent, " },
		func() { rules += "nodeSelector: {pool: genral}, " },
		func() { rules += "nodeSelector: {pool: batch}, " },
		func() {
			own = strings.Replace(own, fmt.Sprint("replicas: ", nodes), fmt.Sprint("replicas: ", 2*nodes+1), 1)
		},
		func() { rules += fixture.Spread("web", "topology.kubernetes.io/zones") + ", " },
	}
	if kind == "DaemonSet" {
		faults = faults[seed%2:][:1] // the others leave it no pod to be stuck
	}
	for _, i := range dice.Perm(len(faults))[:min(len(faults), 1+dice.IntN(2))] {
		if !strings.Contains(rules, "nodeSelector") {
			faults[i]()
		}
	}
	b.broken = "# changed\n" + write()
	b.sound = "# sound\n" + b.sound
	return b
}

// advice is the leading rule and first fix of an answer. Both are blank if nothing is stuck.
type advice struct {
	rule string
	fix  answer.Fix
}

func adviceOf(t *testing.T, args ...string) (a advice) {
	t.Helper()
	var why struct {
		Pods []struct {
			Causes []answer.Cause
			Fixes  []struct {
				Text    string
				Changes []struct {
					Create json.RawMessage
					Kind   string
					Patch  json.RawMessage
				}
			}
		}
	}
	out, _ := berth(t, append([]string{"why", "-o", "json"}, args...)...)
	kubetest.Must(t, json.Unmarshal(out, &why))
	for _, pod := range why.Pods {
		if len(pod.Fixes) > 0 {
			a.rule, a.fix.Text = pod.Causes[0].Rule, pod.Fixes[0].Text
			for _, c := range pod.Fixes[0].Changes {
				change := answer.Change{Kind: c.Kind, Create: []byte(c.Create)}
				if c.Patch != nil {
					kubetest.Must(t, json.Unmarshal(c.Patch, &change.Patch))
				}
				a.fix.Changes = append(a.fix.Changes, change)
			}
			break
		}
	}
	return a
}

// TestAdviceOutlastsTheApply breaks random workloads on a real control plane. The stuck cluster must get the advice
// that the change got, that advice must cure it, and no part of it may be needless. BERTH_STUCK_SEEDS sets how many are drawn.
func TestAdviceOutlastsTheApply(t *testing.T) {
	c := kubetest.New(t)
	_, err := c.StartScheduler(t.Context(), nil)
	kubetest.Must(t, err)
	_, err = c.StartKubelet(t.Context(), kubetest.KubeletOptions{})
	kubetest.Must(t, err)
	_, err = c.StartControllers(t.Context(), kubetest.ControllerOptions{Controllers: []string{"deployment", "replicaset", "statefulset", "daemonset"}})
	kubetest.Must(t, err)

	seeds, stuck := fixture.Count(t, "BERTH_STUCK_SEEDS", 6), 0
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			b := randomBreakage(seed)
			rested := func(ctx context.Context) error { return atRest(ctx, c, 0) }
			apply := func(path string) {
				_, err := c.Kubectl(t.Context(), "apply", "--validate=false", "-f", path)
				kubetest.Must(t, err)
			}
			kubetest.Must(t, c.Wipe(t.Context()))
			kubetest.Must(t, c.Load(t.Context(), fixture.Parse(t, b.nodes)...))
			apply(save(t, []byte(b.sound)))
			kubetest.Must(t, kubetest.Eventually(t.Context(), rested))

			snapshot, change := berthSnapshot(t, c), save(t, []byte(b.broken))
			plan, exit := berthPlan(t, "--snapshot", snapshot, "-f", change)
			before := adviceOf(t, "--snapshot", snapshot, "-f", change)
			if exit == 0 {
				t.Skipf("the change does no harm:\n%s", b.broken)
			} else if before.rule == "" {
				t.Fatalf("there is no fix for\n%s", b.broken)
			}
			stuck++
			t.Logf("%s\n%s: %s", b.broken, before.rule, before.fix.Text)
			checkEachStepIsNeeded(t, snapshot, b.broken, before.fix)

			apply(change)
			kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error { return cameToAStop(ctx, c, plan.Summary.Pending) }))
			after := adviceOf(t, "--kubeconfig", c.Kubeconfig)
			if after.rule != before.rule || withoutPlaces(after.fix.Text) != withoutPlaces(before.fix.Text) {
				t.Errorf("once it is stuck, the advice is\n%s: %s", after.rule, after.fix.Text)
			}

			text, _ := berth(t, "why", "--kubeconfig", c.Kubeconfig)
			for _, change := range after.fix.Changes {
				if change.Create != nil {
					if node, ok := fixture.Parse(t, string(change.Create))[0].(*v1.Node); ok {
						kubetest.Must(t, c.Load(t.Context(), node))
					}
				}
			}
			paste(t, c, string(text), 1)
			kubetest.Must(t, kubetest.Eventually(t.Context(), rested))
		})
	}
	if stuck < seeds/2 {
		t.Errorf("only %d of %d changes get a workload stuck", stuck, seeds)
	}
}

// withoutPlaces leaves out which of several like nodes a fix takes as its model, which the real scheduler's dice may change.
func withoutPlaces(text string) string {
	return regexp.MustCompile(`like n\d( \(in zone-\d\))?`).ReplaceAllString(text, "")
}

// cameToAStop fails until the controller has seen the change, and has made the pods that the scheduler refuses or been refused one.
func cameToAStop(ctx context.Context, c *kubetest.Cluster, pending int) error {
	if pending > 0 {
		return atRest(ctx, c, pending)
	}
	events, err := c.Client.CoreV1().Events("default").List(ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
	if err == nil && len(events.Items) == 0 {
		return errors.New("no pod has been refused yet")
	}
	return err
}

// checkEachStepIsNeeded plans a fix whole, and then without each object that it creates and each operation of its patch.
func checkEachStepIsNeeded(t *testing.T, snapshot, manifest string, fix answer.Fix) {
	var steps []answer.Change
	for _, c := range fix.Changes {
		if c.Create != nil {
			steps = append(steps, c)
		}
		for _, o := range c.Patch {
			steps = append(steps, answer.Change{Patch: []answer.Operation{o}})
		}
	}
	passes := func(steps []answer.Change) bool {
		text, err := yaml.YAMLToJSON([]byte(manifest))
		kubetest.Must(t, err)
		var created []byte
		for _, step := range steps {
			if step.Create != nil {
				created = fmt.Appendf(created, "%s\n---\n", []byte(step.Create))
				continue
			}
			operations, err := json.Marshal(step.Patch)
			kubetest.Must(t, err)
			patch, err := jsonpatch.DecodePatch(operations)
			kubetest.Must(t, err)
			text, err = patch.Apply(text)
			kubetest.Must(t, err)
		}
		cmd := exec.CommandContext(t.Context(), kubetest.Berth(t), "plan", "-o", "json", "--snapshot", snapshot, "-f", save(t, slices.Concat([]byte("# fixed\n"), created, text)))
		out, _ := cmd.Output()
		exit := cmd.ProcessState.ExitCode()
		if exit == 2 {
			return false // half of a patch may be invalid
		}
		// A fix that evicts says so, and its plan exits 1 for that alone.
		var plan struct {
			Workloads []struct{ Stuck bool }
			Summary   struct{ Pending, Rejected, Victims int }
		}
		kubetest.Must(t, json.Unmarshal(out, &plan))
		s := plan.Summary
		return exit == 0 || s.Victims > 0 && s.Pending+s.Rejected == 0 && !plan.Workloads[0].Stuck
	}
	if !passes(steps) {
		t.Error("the plan fails with the whole fix")
	}
	for i := range steps {
		if passes(slices.Delete(slices.Clone(steps), i, i+1)) {
			t.Errorf("the plan passes without step %d of %d", i+1, len(steps))
		}
	}
}
