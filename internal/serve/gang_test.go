package serve_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const (
	groupLabel = "scheduling.x-k8s.io/pod-group"
	groupCRD   = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {minMember: {type: integer}}}
`
)

// podGroups installs Coscheduling's kind, and makes groups of one minimum.
func (w *world) podGroups(minimum int, names ...string) {
	w.t.Helper()
	w.kubectl("apply", "-f", w.file(groupCRD))
	var groups []string
	for _, name := range names {
		groups = append(groups, fmt.Sprintf("apiVersion: scheduling.x-k8s.io/v1alpha1\nkind: PodGroup\nmetadata: {name: %s}\nspec: {minMember: %d}\n", name, minimum))
	}
	file := w.file(strings.Join(groups, "---\n"))
	w.eventually(func() error { _, err := w.Kubectl(w.ctx, "apply", "-f", file); return err })
}

func memberOf(group string) func(*v1.Pod) { return labelled(groupLabel + "=" + group) }

// boundMembers counts each gang's bound pods, from the API server's list alone.
func (w *world) boundMembers() map[string]int {
	pods, err := w.Client.CoreV1().Pods("default").List(w.ctx, metav1.ListOptions{LabelSelector: groupLabel})
	must(w.t, err)
	counts := map[string]int{}
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != "" {
			counts[pod.Labels[groupLabel]]++
		}
	}
	return counts
}

func TestGangsBindWholeAndHoldNothingMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.podGroups(3, "g")
	w.load(newNode("a", "4"), newPod("g-0", "2", memberOf("g")), newPod("g-1", "2", memberOf("g")), newPod("g-2", "2", memberOf("g")),
		newPod("late-0", "0", memberOf("late")))
	w.start(w.kubeconfig(w.Config.Host, w.Config.BearerToken))
	for _, name := range []string{"g-0", "g-1", "g-2"} {
		w.pending(name, v1.PodReasonUnschedulable, "")
	}
	why, _ := exec.CommandContext(w.ctx, kubetest.BerthWithRace(t), "why", "pod/g-0", "--kubeconfig", w.Kubeconfig).CombinedOutput() // it exits 1
	if !strings.Contains(string(why), "starts only with room for 3 pods") {
		t.Errorf("berth why says:\n%s", why)
	}
	w.load(newPod("plain", "4"))
	w.boundTo("plain", "a")
	if counts := w.boundMembers(); len(counts) > 0 {
		t.Fatalf("bound %v", counts)
	}
	w.podGroups(1, "late")
	w.bound("late-0")

	w.deletePod("plain")
	w.load(newNode("b", "2"))
	w.until("the gang is bound", func() bool { return w.boundMembers()["g"] == 3 })
	w.deletePod("g-0")
	w.load(newPod("g-3", "2", memberOf("g")))
	w.bound("g-3")

	class, urgent := priority(100)
	w.podGroups(2, "urgent")
	w.load(class, newPod("urgent-0", "2", memberOf("urgent"), urgent), newPod("urgent-1", "2", memberOf("urgent"), urgent))
	w.until("two victims have made way", func() bool {
		for _, name := range []string{"g-1", "g-2", "g-3"} {
			if pod, err := w.Client.CoreV1().Pods("default").Get(w.ctx, name, metav1.GetOptions{}); err == nil && pod.DeletionTimestamp != nil {
				w.deletePod(name)
			}
		}
		counts := w.boundMembers()
		return counts["urgent"] == 2 && counts["g"] == 1
	})
}

func TestGangsWaitForEveryMembersVolumesAndDevices(t *testing.T) {
	w := newWorld(t)
	w.podGroups(3, "g")
	w.apply("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: slow}\nprovisioner: example.com/slow\nvolumeBindingMode: WaitForFirstConsumer")
	w.load(newNode("a", "3"), devicetest.Class(devicetest.GPU), gpus("a", 1), gpuClaim("gpu"),
		newPod("plain", "1", memberOf("g")), newPod("gpu", "1", memberOf("g"), claiming("gpu")), newPod("disk", "1", memberOf("g"), w.claim("data", "slow")))
	w.start(w.kubeconfig(w.Config.Host, w.Config.BearerToken))
	w.selectedNode("data")
	w.until("the device is allocated", func() bool { return w.resourceClaim("gpu").Status.Allocation != nil })

	// The volume never comes, and its pod goes: the others give back their room and the device.
	w.deletePod("disk")
	w.load(newPod("whole-node", "3"))
	w.bound("whole-node")
	w.until("the device is free", func() bool { return w.resourceClaim("gpu").Status.Allocation == nil })
	if counts := w.boundMembers(); len(counts) > 0 {
		t.Fatalf("bound %v", counts)
	}
	w.deletePod("whole-node")
	w.load(newPod("third", "1", memberOf("g")))
	w.until("the gang is bound", func() bool { return w.boundMembers()["g"] == 3 })
}

func TestGangsWaitIfTheRoleLacksPodGroups(t *testing.T) {
	w := newWorld(t)
	w.podGroups(1, "g")
	w.kubectl("apply", "-k", fixture.Path(t, "deploy"))
	roles := w.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(w.ctx, "berth", metav1.GetOptions{})
	must(t, err)
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, "podgroups") {
			role.Rules[i].APIGroups = []string{"example.com"}
		}
	}
	_, err = roles.Update(w.ctx, role, metav1.UpdateOptions{})
	must(t, err)
	w.load(newNode("a", "8"), newPod("plain", "1"), newPod("member", "1", memberOf("g")))
	w.start(w.kubeconfig(w.Config.Host, strings.TrimSpace(w.kubectl("-n", "kube-system", "create", "token", "berth"))))
	w.bound("plain")
	w.pending("member", v1.PodReasonSchedulerError, "cannot read podgroups.scheduling.x-k8s.io")
	w.kubectl("apply", "-k", fixture.Path(t, "deploy"))
	w.bound("member")
}

const gangSize = 12

// gangBurst makes more gangs than fit, their members interleaved, so that binding pod by pod would finish none.
func (tr *trial) gangBurst() {
	names := []string{"a", "b", "c", "d", "e", "f", "g"}
	tr.podGroups(gangSize, names...)
	var pods []runtime.Object
	for i := range gangSize {
		for _, name := range names {
			pods = append(pods, newPod(fmt.Sprintf("%s-%02d", name, i), "1", memberOf(name)))
		}
	}
	tr.load(pods...)
}

// judgeGangs waits until every pod is bound or has been turned down, and as many gangs as fit are whole, and the rest absent.
func (tr *trial) judgeGangs() {
	tr.t.Helper()
	tr.eventually(func() error {
		pods, err := tr.Client.CoreV1().Pods("default").List(tr.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
		must(tr.t, err)
		for _, pod := range pods.Items {
			if conditionOf(&pod, v1.PodScheduled).Reason != v1.PodReasonUnschedulable || pod.Status.NominatedNodeName != "" {
				return fmt.Errorf("%s is still undecided", pod.Name)
			}
		}
		counts := tr.boundMembers()
		for _, count := range counts {
			if count != gangSize || len(counts) != trialSlots/gangSize {
				return fmt.Errorf("bound %v, want %d gangs of %d", counts, trialSlots/gangSize, gangSize)
			}
		}
		if len(counts) == 0 {
			return fmt.Errorf("no gang is bound")
		}
		return nil
	})
	_, err := tr.replay()
	must(tr.t, err)
}

func TestFaultKilledWhileBindingGangs(t *testing.T) {
	tr := newTrial(t)
	tr.gangBurst()
	wait, resume := tr.stallAfter(gangSize + 2)
	first := tr.serve()
	wait()
	first.Stop()
	resume()
	counts, parts := tr.boundMembers(), 0
	for _, count := range counts {
		if count < gangSize {
			parts++
		}
	}
	if parts == 0 {
		t.Fatalf("the kill left no gang in part: %v", counts)
	}

	// These would take all the room that is left, were the unfinished gang not first.
	class, urgent := priority(100)
	class.PreemptionPolicy = new(v1.PreemptNever)
	tr.podGroups(gangSize, "p", "q", "r", "s")
	rivals := []runtime.Object{class}
	for i := range 4 * gangSize {
		rivals = append(rivals, newPod(fmt.Sprint("rival-", i), "1", memberOf("pqrs"[i%4:][:1]), urgent))
	}
	tr.load(rivals...)
	tr.serve()
	tr.judgeGangs()
}

func TestFaultBindingsOfGangsFail(t *testing.T) {
	tr := newTrial(t)
	tr.gangBurst()
	var spoiled atomic.Int64
	tr.proxy.interceptBindings(3*gangSize, func(r *request) {
		if r.nth%2 == 0 {
			r.pass()
			return
		}
		r.fail([]int{http.StatusForbidden, http.StatusInternalServerError, http.StatusConflict}[spoiled.Add(1)%3])
	})
	tr.serve()
	tr.judgeGangs()
}
