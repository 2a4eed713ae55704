package serve_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const configHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func TestParkedPodsWakeAndBind(t *testing.T) {
	w := newWorld(t)
	cordoned := newNode("cordoned", "1", "role=cordoned")
	cordoned.Spec.Unschedulable = true
	w.load(newNode("a", "4"), newNode("full", "1", "role=full"), cordoned,
		newPod("filler", "1", on("full")),
		newPod("needs-room", "1", selecting("role=full")),
		newPod("needs-label", "1", selecting("disk=ssd")),
		newPod("needs-uncordon", "1", selecting("role=cordoned")),
		newPod("needs-node", "16"),
		newPod("needs-friend", "1", near("app=friend")),
		newPod("gated", "1", selecting("disk=ssd"), func(p *v1.Pod) { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/wait"}} }),
		newPod("not-ours", "1", scheduledBy(v1.DefaultSchedulerName)))
	d := w.start(w.Kubeconfig)
	d.waitForMetric(`scheduler_pending_pods{queue="unschedulable"} 5`)
	d.waitForMetric(`scheduler_pending_pods{queue="gated"} 1`)
	w.pending("needs-room", v1.PodReasonUnschedulable, "1 Insufficient cpu")

	w.deletePod("filler")
	w.boundTo("needs-room", "full")
	w.kubectl("label", "node", "a", "disk=ssd")
	w.boundTo("needs-label", "a")
	w.kubectl("uncordon", "cordoned")
	w.boundTo("needs-uncordon", "cordoned")
	w.load(newPod("friend", "1", labelled("app=friend")))
	w.boundTo("needs-friend", "a")
	w.load(newNode("big", "16"))
	w.boundTo("needs-node", "big")

	w.pending("gated", v1.PodReasonSchedulingGated, "")
	w.kubectl("patch", "pod", "gated", "--type=merge", "-p", `{"spec":{"schedulingGates":null}}`)
	w.boundTo("gated", "a")
	w.event("gated", "Normal Scheduled Successfully assigned default/gated to a")
	d.waitForMetric(`scheduler_schedule_attempts_total{profile="berth",result="scheduled"} 7`)
	if pod := w.pod("not-ours"); pod.Spec.NodeName != "" || len(pod.Status.Conditions) > 0 {
		t.Errorf("a second scheduler touched the default one's pod: %+v", pod.Status)
	}
}

func priority(value int32) (*schedulingv1.PriorityClass, func(*v1.Pod)) {
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", value)}, Value: value}
	return class, func(p *v1.Pod) { p.Spec.PriorityClassName = class.Name }
}

func TestHigherPriorityGoesFirst(t *testing.T) {
	w := newWorld(t)
	class, urgent := priority(100)
	class.PreemptionPolicy = new(v1.PreemptNever)
	w.load(class, newNode("a", "1"), newPod("older", "1"))
	w.load(newPod("urgent", "1", urgent))
	w.start(w.Kubeconfig)
	w.boundTo("urgent", "a")
	w.pending("older", v1.PodReasonUnschedulable, "Insufficient cpu")
}

// TestWritesMatchKubeScheduler has each scheduler fail one pod and preempt for another, and compares all that they wrote.
func TestWritesMatchKubeScheduler(t *testing.T) {
	transcripts := map[string]string{}
	for _, name := range []string{"kube-scheduler", "berth"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			class, urgent := priority(100)
			byDefault := scheduledBy(v1.DefaultSchedulerName)
			w.load(class, newNode("a", "2"), newPod("victim", "2", on("a")), newPod("huge", "3", byDefault))
			if name == "berth" {
				w.start(w.Kubeconfig, "--config", w.file(configHeader))
			} else {
				peer, err := w.StartScheduler(w.ctx, nil)
				must(t, err)
				t.Cleanup(peer.Stop)
			}
			w.pending("huge", v1.PodReasonUnschedulable, "")
			w.load(newPod("urgent", "2", urgent, byDefault))
			w.until("the victim is terminating and its node nominated", func() bool {
				return w.pod("victim").DeletionTimestamp != nil && w.pod("urgent").Status.NominatedNodeName == "a"
			})
			var lines []string
			for _, c := range []v1.PodCondition{conditionOf(w.pod("huge"), v1.PodScheduled), conditionOf(w.pod("victim"), v1.DisruptionTarget)} {
				lines = append(lines, fmt.Sprintln(c.Type, c.Status, c.Reason, c.Message, c.ObservedGeneration, c.LastProbeTime.IsZero()))
			}
			w.deletePod("victim")
			w.boundTo("urgent", "a")
			for _, selector := range []string{"reason=Scheduled", "reason=Preempted", "involvedObject.name=huge", "reason=FailedScheduling,involvedObject.name=urgent"} {
				w.until("there is an event with "+selector, func() bool { return len(w.events(selector)) > 0 })
				e := w.events(selector)[0]
				message := strings.ReplaceAll(e.Message, string(w.pod("urgent").UID), "UID")
				lines = append(lines, fmt.Sprintln(e.InvolvedObject.Name, e.Type, e.Reason, e.Action, e.ReportingController, e.ReportingInstance, e.Related != nil, message))
			}
			// berth leaves out the words of the plugin for resource claims, which it does not have.
			transcripts[name] = strings.ReplaceAll(strings.Join(lines, ""), "no new claims to deallocate, ", "")
		})
	}
	if got, want := transcripts["berth"], transcripts["kube-scheduler"]; got != want {
		t.Errorf("berth wrote:\n%s\nkube-scheduler wrote:\n%s", got, want)
	}
}

func TestPreemptionKeepsTheRoomAcrossARestart(t *testing.T) {
	w := newWorld(t)
	class, urgent := priority(100)
	w.load(class, newNode("a", "2"), newNode("b", "2"),
		newPod("a1", "1", on("a")), newPod("a2", "1", on("a")), newPod("b1", "1", on("b")), newPod("b2", "1", on("b")),
		newPod("urgent", "2", urgent))
	first := w.start(w.Kubeconfig)
	w.pending("urgent", v1.PodReasonUnschedulable, "not eligible due to a terminating pod on the nominated node")
	node := w.pod("urgent").Status.NominatedNodeName
	first.Stop()

	w.deletePod(node + "1")
	w.load(newPod("opportunist", "1"))
	w.start(w.Kubeconfig)
	w.pending("opportunist", v1.PodReasonUnschedulable, "2 Insufficient cpu")
	w.deletePod(node + "2")
	w.boundTo("urgent", node)
	if spared := map[string]string{"a": "b", "b": "a"}[node]; w.pod(spared+"1").DeletionTimestamp != nil || w.pod(spared+"2").DeletionTimestamp != nil {
		t.Error("it preempted on both nodes")
	}
}

func TestPreemptionSparesAVictimsSuccessor(t *testing.T) {
	w := newWorld(t)
	p := w.newProxy()
	class, urgent := priority(100)
	w.load(class, newNode("a", "2"), newNode("small", "1"), newPod("victim", "2", on("a")), newPod("urgent", "2", urgent))
	release := make(chan struct{})
	var reached atomic.Bool
	p.intercept(func(r *request) {
		if r.pod() == "victim" {
			reached.Store(true)
			r.await(release)
		}
		r.pass()
	})
	w.start(p.kubeconfig)
	w.until("the victim is being marked", reached.Load)
	w.deletePod("victim")
	w.load(newPod("victim", "1", on("small")))
	close(release)
	w.boundTo("urgent", "a")
	if successor := w.pod("victim"); successor.DeletionTimestamp != nil || conditionOf(successor, v1.DisruptionTarget).Status != "" {
		t.Errorf("the successor was preempted: %+v", successor.Status)
	}
}

const storage = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: cloud}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: on-b}
spec:
  storageClassName: local
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [b]}]}]}}
status: {phase: Available}
`

func (w *world) claim(name, class string) func(*v1.Pod) {
	w.apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s, namespace: default}
spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, name, class))
	return func(p *v1.Pod) {
		p.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	}
}

func (w *world) selectedNode(claim string) (node string) {
	w.t.Helper()
	w.until("a node is selected for "+claim, func() bool {
		got, err := w.Client.CoreV1().PersistentVolumeClaims("default").Get(w.ctx, claim, metav1.GetOptions{})
		must(w.t, err)
		node = got.Annotations[volume.AnnSelectedNode]
		return node != ""
	})
	return node
}

func (w *world) startProvisioner() {
	provisioner, err := w.StartProvisioner(w.ctx)
	must(w.t, err)
	w.t.Cleanup(provisioner.Stop)
}

func TestVolumesAreBoundBeforeTheirPods(t *testing.T) {
	w := newWorld(t)
	w.apply(storage)
	shared := w.claim("shared", "cloud")
	w.load(newNode("a", "8"), newNode("b", "8"), newPod("static-1", "1", w.claim("static-1", "local")))
	w.load(newPod("static-2", "1", w.claim("static-2", "local")), newPod("sharer-1", "1", shared), newPod("sharer-2", "1", shared))
	w.start(w.Kubeconfig)
	w.pending("static-2", v1.PodReasonUnschedulable, "didn't find available persistent volumes to bind")

	// A provisioner gives a claim back by removing the annotation.
	w.selectedNode("shared")
	w.kubectl("annotate", "pvc", "shared", volume.AnnSelectedNode+"-")
	w.until("a sharer hears of it", func() bool {
		return slices.ContainsFunc(w.events("reason=FailedScheduling"), func(e v1.Event) bool {
			return e.Message == `running PreBind plugin "VolumeBinding": binding volumes: provisioning failed for PVC "shared"`
		})
	})
	node := w.selectedNode("shared")
	if got := w.pod("static-1").Spec.NodeName + w.pod("sharer-1").Spec.NodeName + w.pod("sharer-2").Spec.NodeName; got != "" {
		t.Fatal("a pod was bound before its claim")
	}

	w.startProvisioner()
	w.boundTo("static-1", "b")
	w.boundTo("sharer-1", node)
	w.boundTo("sharer-2", node)
}

func TestAPodWaitingForVolumesYieldsWithoutDying(t *testing.T) {
	w := newWorld(t)
	w.apply(storage)
	class, urgent := priority(100)
	w.load(class, newNode("a", "1"), newPod("waiter", "1", w.claim("slow", "cloud")))
	w.start(w.Kubeconfig)
	w.selectedNode("slow")
	w.load(newPod("urgent", "1", urgent))
	w.boundTo("urgent", "a")
	w.pending("waiter", v1.PodReasonUnschedulable, "Insufficient cpu")
}

func TestVolumeBindingTimesOut(t *testing.T) {
	w := newWorld(t)
	w.apply(storage)
	w.load(newNode("a", "1"), newPod("waiter", "1", w.claim("never", "cloud")))
	w.start(w.Kubeconfig, "--config", w.file(configHeader+`profiles: [{schedulerName: berth, pluginConfig: [{name: VolumeBinding, args: {bindTimeoutSeconds: 1}}]}]`))
	w.pending("waiter", v1.PodReasonSchedulerError, "binding volumes: context deadline exceeded")
}

func TestStuckEventsDoNotDelayBindingsAndArriveBeforeExit(t *testing.T) {
	w := newWorld(t)
	p := w.newProxy()
	release := make(chan struct{})
	var eventsSent atomic.Int64
	p.intercept(func(r *request) {
		if r.nth > 0 {
			r.pass()
			return
		}
		if r.await(release); eventsSent.Add(1) <= 3 {
			r.deliver()
			r.fail(http.StatusBadGateway)
		} else {
			r.pass()
		}
	})
	const n = 60
	objects := []runtime.Object{newNode("a", "100"), newPod(strings.Repeat("long-name.", 25)+"end", "1")}
	for i := range n - 1 {
		objects = append(objects, newPod(fmt.Sprint("pod-", i), "1"))
	}
	d := w.start(p.kubeconfig, longLease...)
	w.load(objects...)
	d.waitForMetric(fmt.Sprint(`scheduler_schedule_attempts_total{profile="berth",result="scheduled"} `, n))

	must(t, d.Signal(syscall.SIGTERM))
	close(release)
	must(t, d.exit())
	if got := len(w.events("reason=Scheduled")); got != n {
		t.Errorf("%d events for %d pods", got, n)
	}
	if holder := w.leaseHolder("berth"); holder != "" {
		t.Errorf("the Lease was not released: %q holds it", holder)
	}
	if _, err := w.Client.CoordinationV1().Leases("kube-system").Get(w.ctx, "kube-scheduler", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a second scheduler went near kube-scheduler's Lease: %v", err)
	}
}

func TestRefusesWhatItCannotHonour(t *testing.T) {
	w := &world{t: t}
	for _, c := range []struct {
		want string
		args []string
	}{
		{"extender", []string{"--config", w.file(configHeader + "extenders: [{urlPrefix: 'http://127.0.0.1', filterVerb: filter}]")}},
		{"Coscheduling", []string{"--config", w.file(configHeader + "profiles: [{plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}}]")}},
		{"podMaxBackoffSeconds", []string{"--config", w.file(configHeader + "podInitialBackoffSeconds: 20")}},
		{"resourceLock", []string{"--leader-elect-resource-lock=endpoints"}},
		{"cannot name a Lease", []string{"--leader-elect-resource-name=My Lease"}},
		{"text or json", []string{"--logging-format=xml"}},
		{"pass --kubeconfig", nil},
	} {
		cmd := exec.CommandContext(t.Context(), kubetest.BerthWithRace(t), append([]string{"serve", "--secure-port=0"}, c.args...)...)
		cmd.Env = []string{"GORACE=atexit_sleep_ms=0"} // and no cluster
		out, _ := cmd.CombinedOutput()
		if status := cmd.ProcessState.ExitCode(); status != 2 || !strings.Contains(string(out), c.want) {
			t.Errorf("%q: exit status %d with %q, want 2 with %q", c.args, status, out, c.want)
		}
	}
}
