package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// A fix is the JSON of one of berth why's.
type fix struct {
	Text, GivesUp string
	Changes       []struct{ Create json.RawMessage }
}

func fixesOf(t *testing.T, args ...string) []fix {
	t.Helper()
	var answer struct{ Pods []struct{ Fixes []fix } }
	out, _ := berth(t, append([]string{"why", "-o", "json"}, args...)...)
	kubetest.Must(t, json.Unmarshal(out, &answer))
	for _, pod := range answer.Pods {
		if len(pod.Fixes) > 0 {
			return pod.Fixes
		}
	}
	t.Fatalf("berth has no fix:\n%s", out)
	return nil
}

// TestFirstFixCuresEachIncident lets each incident happen on a real control plane, asks
// berth why, and pastes its commands into a shell. BERTH_WHY_FIX picks a fix other than the first.
func TestFirstFixCuresEachIncident(t *testing.T) {
	c := kubetest.New(t)
	_, err := c.StartScheduler(t.Context(), nil)
	kubetest.Must(t, err)
	_, err = c.StartKubelet(t.Context(), kubetest.KubeletOptions{})
	kubetest.Must(t, err)
	number := fixture.Count(t, "BERTH_WHY_FIX", 1)

	for _, incident := range fixture.Incidents(t) {
		if incident.Pending == 0 {
			continue
		}
		t.Run(incident.Name, func(t *testing.T) {
			kubetest.Must(t, c.Wipe(t.Context()))
			kubetest.Must(t, c.Load(t.Context(), fixture.Read(t, incident.Cluster)...))
			controllers, err := c.StartControllers(t.Context(), kubetest.ControllerOptions{
				Controllers: []string{"deployment", "replicaset", "statefulset", "daemonset", "job", "garbagecollector"},
			})
			kubetest.Must(t, err)
			defer controllers.Stop()
			_, err = c.Kubectl(t.Context(), "apply", "--validate=false", "-f", incident.Workload)
			kubetest.Must(t, err)
			kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error { return atRest(ctx, c, incident.Pending) }))

			fixes, foreseen := fixesOf(t, "--kubeconfig", c.Kubeconfig), fixesOf(t, "--snapshot", incident.Cluster, "-f", incident.Workload)
			if t.Log(fixes[0].Text); len(fixes[0].Changes) != len(foreseen[0].Changes) {
				t.Errorf("from the files, the first fix is another: %s", foreseen[0].Text)
			}
			if number > len(fixes) || number > 1 && strings.Contains(fixes[number-1].GivesUp, "no node is left") {
				t.Skip("there is no such fix, or it says that it leaves other pods Pending")
			}
			text, _ := berth(t, "why", "--kubeconfig", c.Kubeconfig)
			for _, change := range fixes[number-1].Changes {
				if change.Create != nil {
					if node, ok := fixture.Parse(t, string(change.Create))[0].(*v1.Node); ok {
						kubetest.Must(t, c.Load(t.Context(), node))
					}
				}
			}
			paste(t, c, string(text), number)
			kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error { return atRest(ctx, c, 0) }))
		})
	}
}

// paste runs the commands that a report gives for one fix.
func paste(t *testing.T, c *kubetest.Cluster, report string, number int) {
	_, section, _ := strings.Cut(report, fmt.Sprintf("\nFix %d: ", number))
	section, _, _ = strings.Cut(section, "\n\n")
	for line := range strings.Lines(section) {
		if strings.HasPrefix(line, "  kubectl ") || strings.HasPrefix(line, "  printf ") {
			shell := exec.CommandContext(t.Context(), "sh", "-c", line)
			shell.Env = []string{"PATH=" + c.Bin + string(os.PathListSeparator) + os.Getenv("PATH"), "KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.Dir}
			if out, err := shell.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", line, err, out)
			}
		}
	}
}

// atRest fails unless the scheduler has refused just so many pods and all others are Ready.
// With none refused, every workload must have all its pods too, on its latest template.
func atRest(ctx context.Context, c *kubetest.Cluster, pending int) error {
	if pending == 0 {
		if err := rolledOut(ctx, c); err != nil {
			return err
		}
	}
	pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var refused []string
	for _, pod := range pods.Items {
		if slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Reason == v1.PodReasonUnschedulable }) {
			refused = append(refused, pod.Name)
		} else if !kubetest.IsReady(&pod) || pod.DeletionTimestamp != nil {
			return fmt.Errorf("pod %s is on its way", pod.Name)
		}
	}
	if len(refused) != pending {
		return fmt.Errorf("%q are Pending, want %d", refused, pending)
	}
	return nil
}

func rolledOut(ctx context.Context, c *kubetest.Cluster) error {
	for _, path := range []string{"apps/v1/deployments", "apps/v1/statefulsets", "apps/v1/daemonsets", "batch/v1/jobs"} {
		body, err := c.Client.AppsV1().RESTClient().Get().AbsPath("/apis/"+path).SetHeader("Accept", "application/json").DoRaw(ctx)
		if err != nil {
			return err
		}
		var list struct {
			Items []struct {
				Metadata metav1.ObjectMeta
				Spec     struct{ Replicas, Parallelism int }
				Status   struct {
					ObservedGeneration                                          int64
					Replicas, UpdatedReplicas, ReadyReplicas, Ready             int
					DesiredNumberScheduled, UpdatedNumberScheduled, NumberReady int
				}
			}
		}
		if err := json.Unmarshal(body, &list); err != nil {
			return err
		}
		// A kind's missing fields are all zero, and so agree.
		for _, o := range list.Items {
			s, replicas := o.Status, o.Spec.Replicas
			if o.Spec.Parallelism == 0 && s.ObservedGeneration < o.Metadata.Generation || s.Ready != o.Spec.Parallelism ||
				s.Replicas != replicas || s.UpdatedReplicas != replicas || s.ReadyReplicas != replicas ||
				s.UpdatedNumberScheduled != s.DesiredNumberScheduled || s.NumberReady != s.DesiredNumberScheduled {
				return fmt.Errorf("%s/%s is at %+v", path, o.Metadata.Name, s)
			}
		}
	}
	return nil
}
