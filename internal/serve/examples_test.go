package serve_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// TestExamplesEndAsPlanned compares, for each workload, the nodes that its pods end on and the messages of those left pending.
func TestExamplesEndAsPlanned(t *testing.T) {
	cluster := fixture.Path(t, "examples", "cluster.yaml")
	examples, err := filepath.Glob(fixture.Path(t, "examples", "*.yaml"))
	must(t, err)
	examples = slices.DeleteFunc(examples, func(path string) bool { return path == cluster || filepath.Base(path) == "pools.yaml" })
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}

	w := newWorld(t)
	controllers, err := w.StartControllers(w.ctx, kubetest.ControllerOptions{})
	must(t, err)
	t.Cleanup(controllers.Stop)
	kubelet, err := w.StartKubelet(w.ctx, kubetest.KubeletOptions{})
	must(t, err)
	t.Cleanup(kubelet.Stop)
	w.startProvisioner()

	for _, example := range examples {
		t.Run(filepath.Base(example), func(t *testing.T) {
			w := newWorld(t)
			w.load(fixture.Read(t, cluster)...)
			want := w.planned(example)
			d := w.start(w.Kubeconfig, "--config", w.file(configHeader))
			d.waitForReadiness(true)
			w.kubectl("apply", "-f", example)

			var pods []v1.Pod
			w.eventually(func() error {
				list, err := w.Client.CoreV1().Pods("").List(w.ctx, metav1.ListOptions{})
				must(t, err)
				pods = list.Items
				if diff := cmp.Diff(want, outcomes(pods)); diff != "" {
					return fmt.Errorf("-planned +real:\n%s", diff)
				}
				return nil
			})
			w.eventually(func() error {
				described := w.kubectl("describe", "pods", "--all-namespaces")
				for _, pod := range pods {
					event := fmt.Sprintf(`Normal +Scheduled .* default-scheduler +Successfully assigned %s/%s to %s\n`, pod.Namespace, pod.Name, pod.Spec.NodeName)
					if pod.Spec.NodeName == "" {
						event = `Warning +FailedScheduling .* default-scheduler +` + regexp.QuoteMeta(conditionOf(&pod, v1.PodScheduled).Message)
					}
					if !regexp.MustCompile(event).MatchString(described) {
						return fmt.Errorf("kubectl describe shows no %s in:\n%s", event, described)
					}
				}
				return nil
			})
		})
	}
}

func (w *world) planned(example string) (outcomes []string) {
	cmd := exec.CommandContext(w.ctx, kubetest.BerthWithRace(w.t), "plan", "--kubeconfig", w.Kubeconfig, "-f", example, "-o", "json")
	cmd.Env = append(cmd.Environ(), "GORACE=atexit_sleep_ms=0")
	out, runErr := cmd.Output() // a pending pod is exit status 1
	var plan struct {
		Pods []struct{ Namespace, Workload, Node, Message string }
	}
	if err := json.Unmarshal(out, &plan); err != nil || len(plan.Pods) == 0 {
		w.t.Fatalf("berth plan: %v, %v\n%s", runErr, err, out)
	}
	for _, pod := range plan.Pods {
		_, name, _ := strings.Cut(pod.Workload, "/")
		outcomes = append(outcomes, pod.Namespace+"/"+name+" "+pod.Node+pod.Message)
	}
	slices.Sort(outcomes)
	return outcomes
}

func outcomes(pods []v1.Pod) (outcomes []string) {
	for _, pod := range pods {
		workload := pod.Name
		if owner := metav1.GetControllerOf(&pod); owner != nil {
			workload = strings.TrimSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"])
		}
		outcomes = append(outcomes, pod.Namespace+"/"+workload+" "+pod.Spec.NodeName+conditionOf(&pod, v1.PodScheduled).Message)
	}
	slices.Sort(outcomes)
	return outcomes
}
