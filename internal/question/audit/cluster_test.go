package audit_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// TestMovesOnARealCluster carries out the binary's moves through the eviction API.
func TestMovesOnARealCluster(t *testing.T) {
	ctx, c := t.Context(), kubetest.New(t)
	const pods = 12
	cluster := with(disks, node("a2", "disk: ssd", ""), node("c1", "", ""), node("c2", "", ""),
		running("web", spread+", "+likesApart, "a1", "a1", "a1", "a2", "b1"),
		running("db", "nodeSelector: {disk: ssd}", "b1", "a1"),
		running("api", "", "c1", "c1", "c1"),
		running("locked", "nodeSelector: {disk: ssd}", "c2", "c2"),
		fixture.Budget("default", "web", "web", "maxUnavailable: 1"), fixture.Budget("default", "locked", "locked", "maxUnavailable: 0"))
	kubetest.Must(t, c.Load(ctx, fixture.Parse(t, strings.Join(cluster, "\n---\n"))...))
	_, err := c.StartKubelet(ctx, kubetest.KubeletOptions{})
	kubetest.Must(t, err)
	_, err = c.StartScheduler(ctx, nil)
	kubetest.Must(t, err)
	_, err = c.StartControllers(ctx, kubetest.ControllerOptions{})
	kubetest.Must(t, err)

	settle := func(gone string) {
		kubetest.Must(t, kubetest.Eventually(ctx, func(ctx context.Context) error {
			list, err := c.Client.CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			for _, pod := range list.Items {
				if pod.Name == gone || !kubetest.IsReady(&pod) || len(list.Items) != pods {
					return fmt.Errorf("waiting on %s, of %d pods", pod.Name, len(list.Items))
				}
			}
			budget, err := c.Client.PolicyV1().PodDisruptionBudgets("default").Get(ctx, "web", metav1.GetOptions{})
			if err == nil && budget.Status.DisruptionsAllowed != 1 {
				return fmt.Errorf("the budget's status is %+v", budget.Status)
			}
			return err
		}))
	}
	ask := func() (result answer.Audit) {
		out, err := exec.CommandContext(ctx, kubetest.Berth(t), "audit", "--kubeconfig", c.Kubeconfig, "-o", "json").Output()
		kubetest.Must(t, err)
		kubetest.Must(t, json.Unmarshal(out, &result))
		return result
	}

	settle("")
	first := ask()
	if len(first.Moves) < 4 {
		t.Fatalf("too few moves to prove anything: %+v", first)
	}
	for _, move := range first.Moves {
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: move.Namespace, Name: move.Pod}}
		kubetest.Must(t, c.Client.CoreV1().Pods(move.Namespace).EvictV1(ctx, eviction))
		settle(move.Pod)
	}
	second := ask()
	if len(second.Moves) > 0 {
		t.Errorf("after %+v, the second audit proposes %+v", first.Moves, second.Moves)
	}
	left := slices.DeleteFunc(second.Findings, func(f answer.Finding) bool { return f.Severity == answer.Note || f.Object == "ReplicaSet/locked" })
	if len(left) > 0 {
		t.Errorf("the moves left %+v", left)
	}
}
