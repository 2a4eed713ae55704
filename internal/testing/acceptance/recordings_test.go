package acceptance

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func TestRecordedDecisions(t *testing.T) {
	for _, recording := range append(fixture.Recordings(t), fixture.DeviceRecordings(t)...) {
		t.Run(recording.Name, func(t *testing.T) {
			t.Parallel()
			content, err := os.ReadFile(recording.Probes)
			kubetest.Must(t, err)
			var probes []string
			claims := ""
			for document := range strings.SplitSeq(string(content), "\n---\n") {
				if strings.Contains(document, "\nkind: ResourceClaim\n") {
					claims += "\n---\n" + document
				} else {
					probes, claims = append(probes, document+claims), ""
				}
			}
			if len(probes) != len(recording.Decisions) {
				t.Fatalf("%d probes for %d decisions", len(probes), len(recording.Decisions))
			}
			for _, probe := range probes {
				name := fixture.Parse(t, probe)[0].(metav1.Object).GetName()
				want, got := recording.Decisions[name], decide(t, recording.Cluster, probe)
				if want.Preemption == "" {
					got.Preemption = "" // kube-scheduler gave up before it
				}
				if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("%s (-kube-scheduler +berth)\n%s", name, diff)
				}
			}
		})
	}
}

// decide plans one pod, and returns the answer in the form of a recording.
func decide(t *testing.T, cluster, probe string) fixture.Decision {
	r, _ := berthPlan(t, "--trace", "--snapshot", cluster, "-f", save(t, []byte(probe)))
	if len(r.Pods) != 1 {
		t.Fatalf("planned %d pods for\n%s", len(r.Pods), probe)
	}
	pod, d := r.Pods[0], fixture.Decision{Scores: map[string]map[string]int64{}}
	totals := map[string]int64{}
	for _, node := range pod.Nodes {
		if len(node.Reasons) == 0 {
			d.Feasible, d.Scores[node.Name] = append(d.Feasible, node.Name), node.Scores
			totals[node.Name] = 0
			for _, score := range node.Scores {
				totals[node.Name] += score
			}
		}
	}
	if len(d.Feasible) < 2 {
		d.Scores = nil
	}

	switch {
	case len(d.Feasible) > 0:
		if total, feasible := totals[pod.Node]; !feasible || total != slices.Max(slices.Collect(maps.Values(totals))) {
			t.Errorf("%s went to %q, but the totals are %v", pod.Name, pod.Node, totals)
		}
	case len(pod.Victims) > 0:
		d.Nominated = pod.Node
		for _, victim := range pod.Victims {
			d.Victims = append(d.Victims, path.Base(victim))
		}
		slices.Sort(d.Victims)
	default:
		d.Message, d.Preemption = splitMessage(pod.Message)
	}
	return d
}

func splitMessage(message string) (reasons, preemption string) {
	reasons, _, _ = strings.Cut(message, " preemption: ")
	return reasons, strings.TrimSpace(message[len(reasons):])
}
