package lint

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/bench/shape"
	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func paths(list ...string) source.Files { return source.Files{Paths: list} }

func TestIncidents(t *testing.T) {
	for _, incident := range fixture.Incidents(t) {
		t.Run(incident.Name, func(t *testing.T) {
			result := must(runFiles(t, paths(incident.Cluster), paths(incident.Workload), Options{}))(t)
			if incident.Lint != "" && !slices.ContainsFunc(of(result, incident.Lint), func(f answer.Finding) bool { return f.Severity != answer.Note }) {
				t.Errorf("%s is not raised; got %+v", incident.Lint, result.Findings)
			}
			// An error is a certain failure, so the real cluster must have seen one.
			if result.Summary.Errors > 0 && incident.Pending == 0 && incident.Drain == nil {
				t.Errorf("an error, though all pods were placed: %+v", result.Findings[0])
			}
		})
	}
}

func TestSilencing(t *testing.T) {
	annotated := func(value string) string {
		return fixture.App{Name: "web", Replicas: 2, Meta: "annotations: {" + sim.IgnoreAnnotation + `: "` + value + `"` + "}"}.String() + fixture.App{Name: "other", Replicas: 2}.String()
	}
	for value, want := range map[string]int{"missing-budget": 1, "a, missing-budget": 1, "lint": 1, "all": 1, "drill": 2, "missing": 2} {
		result := must(run(t, "", annotated(value), Options{}))(t)
		if got := len(of(result, missingBudget)); got != want || (want == 1) != (result.Summary.Ignored > 0) {
			t.Errorf("ignoring %q leaves %d findings and counts %d as ignored, want %d left", value, got, result.Summary.Ignored, want)
		}
	}
	if result := must(run(t, "", web(2, ""), Options{Disabled: []string{missingBudget}}))(t); len(of(result, missingBudget)) > 0 || len(result.Findings) == 0 {
		t.Errorf("disabling one rule gives %+v", result.Findings)
	}
	if _, err := run(t, "", web(2, ""), Options{Disabled: []string{"mising-budget"}}); err == nil || !strings.Contains(err.Error(), "did you mean missing-budget") {
		t.Errorf("an unknown rule gives %v", err)
	}
}

func TestWhatIsShown(t *testing.T) {
	running := cluster + fixture.App{Name: "old", Namespace: "a", Replicas: 2}.String() + fixture.App{Name: "older", Namespace: "b", Replicas: 2}.String()
	for _, c := range []struct{ manifests, namespace, want string }{
		{"", "", "Deployment/old Deployment/older"},
		{"", "b", "Deployment/older"},
		{web(2, ""), "b", "Deployment/web"},
	} {
		var got []string
		for _, f := range of(must(run(t, running, c.manifests, Options{Namespace: c.namespace}))(t), missingBudget) {
			got = append(got, f.Object)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("in namespace %q: got %v, want %s", c.namespace, got, c.want)
		}
	}
}

func TestWhatCouldNotBeListedIsNotMissing(t *testing.T) {
	for gap, want := range map[string]int{"services": 2, "priorityclasses.scheduling.k8s.io": 1, "poddisruptionbudgets.policy": 1} {
		snapshot := must(source.ReadSnapshot(t.Context(), text(cluster)))(t)
		snapshot.Gaps = []object.Gap{{Resource: gap, Text: "no permission"}}
		manifests := must(source.ReadManifests(t.Context(), text(web(2, "priorityClassName: gold"))))(t)
		result := must(Run(must(sim.Load(snapshot, sim.Settings{}))(t), manifests, Options{Cluster: true}))(t)
		if got := len(of(result, refused)) + len(of(result, missingBudget)); got != want {
			t.Errorf("%s: %d findings, want %d", gap, got, want)
		}
	}
}

func TestBudgetOfARetiredVersionAnswersForItself(t *testing.T) {
	retired := strings.Replace(budget("old", "maxUnavailable: 0"), "policy/v1", "policy/v1beta1", 1)
	found := of(must(run(t, "", web(2, "")+retired, Options{}))(t), budgetBlocksDrain)
	if len(found) != 1 || found[0].Object != "PodDisruptionBudget/old" {
		t.Errorf("got %+v, want one finding about the budget", found)
	}
}

func TestEachDefinitionOfAnObjectIsChecked(t *testing.T) {
	result := must(run(t, "", web(1, "nodeName: a")+web(1, "")+web(1, "nodeName: b"), Options{}))(t)
	if found := of(result, nodeNameBypass); len(found) != 2 || result.Summary.Workloads != 3 {
		t.Errorf("got %+v in %d workloads, want 2 findings in 3", found, result.Summary.Workloads)
	}
}

// Every case at once, each in a namespace of its own, and then in the opposite order.
func TestOrderDoesNotMatter(t *testing.T) {
	var documents []string
	for i, c := range slices.Concat(nodeCases(), podCases()) {
		for document := range strings.SplitSeq(strings.ReplaceAll(c.flawed, "namespace: default", fmt.Sprint("namespace: n", i)), "\n---") {
			if strings.Contains(document, "namespace: n") {
				documents = append(documents, fixture.Document(document))
			}
		}
	}
	findings := func() []answer.Finding {
		found := must(run(t, cluster, strings.Join(documents, ""), Options{}))(t).Findings
		for i := range found {
			found[i].Line = 0
		}
		finding.Sort(found)
		return found
	}
	forward := findings()
	slices.Reverse(documents)
	if diff := cmp.Diff(forward, findings()); diff != "" || len(forward) < len(Rules) {
		t.Errorf("%d findings; difference:\n%s", len(forward), diff)
	}
}

func TestEveryRuleIsDocumented(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join(fixture.Path(t, "docs"), "lint.md")))(t))
	for _, r := range Rules {
		if !strings.Contains(page, "| `"+r.Name+"` |") {
			t.Errorf("docs/lint.md has no row for %s", r.Name)
		}
	}
}

// withDeployments puts each ReplicaSet under a Deployment whose rollout needs room for one more pod.
func withDeployments(objects []runtime.Object) []runtime.Object {
	for _, object := range objects {
		set, ok := object.(*appsv1.ReplicaSet)
		if !ok {
			continue
		}
		deployment := &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name, UID: "over-" + set.UID},
			Spec:       appsv1.DeploymentSpec{Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: set.Spec.Template},
		}
		deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
		admission.Default(deployment)
		set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
		objects = append(objects, deployment)
	}
	return objects
}

// BenchmarkFleet lints every workload of 5,000 nodes and 150,000 pods, once they are loaded. BERTH_NODES sets another size.
func BenchmarkFleet(b *testing.B) {
	fleet := shape.All[slices.IndexFunc(shape.All, func(s shape.Shape) bool { return s.Name == "fleet" })]
	scenario := fleet.Build(shape.Size{Nodes: fixture.Count(b, "BERTH_NODES", 5000), FleetPodsPerNode: 30})
	w := must(sim.Load(object.SnapshotOf(withDeployments(scenario.Cluster)), sim.Settings{}))(b)
	b.ReportAllocs()
	var result *answer.Lint
	for b.Loop() {
		result = must(Run(w, nil, Options{Cluster: true}))(b)
	}
	b.ReportMetric(float64(result.Summary.Workloads), "workloads")
	b.ReportMetric(float64(len(result.Findings)), "findings")
}
