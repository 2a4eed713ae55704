package serve_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// A trial is a cluster with a proxy and a checker. Its burst asks for more than its nodes
// have, so room that berth wrongly frees is overfilled, and room that it leaks strands a pod.
type trial struct {
	*world
	*checker
	proxy *proxy
}

const (
	trialNodes = 8
	trialSlots = trialNodes * 8
)

func newTrial(t *testing.T) *trial {
	w := newWorld(t)
	tr := &trial{w, w.newChecker(), w.newProxy()}
	tainted := newNode("tainted", "8", "disk=ssd")
	tainted.Spec.Taints = []v1.Taint{{Key: "reserved", Effect: v1.TaintEffectNoSchedule}}
	nodes := []runtime.Object{tainted}
	for i := range trialNodes {
		nodes = append(nodes, newNode(fmt.Sprint("n", i), "8", []string{"disk=ssd", "disk=hdd"}[i%2]))
	}
	w.load(nodes...)
	return tr
}

func mixedPods(prefix string, n int) (pods []runtime.Object) {
	for i := range n {
		pod, app := newPod(fmt.Sprintf("%s-%02d", prefix, i), "1"), fmt.Sprint("app=a", i%2)
		switch i % 3 {
		case 0:
			labelled(app)(pod)
			apartFrom(app)(pod)
		case 1:
			selecting("disk=ssd")(pod)
		}
		pods = append(pods, pod)
	}
	return pods
}

func (tr *trial) burst() { tr.load(mixedPods("burst", trialSlots+16)...) }

func (tr *trial) serve(args ...string) *daemon { return tr.start(tr.proxy.kubeconfig, args...) }

// stallAfter lets n bindings through. Of the later ones half land, and none is answered until resume.
func (tr *trial) stallAfter(n int64) (wait, resume func()) {
	release := make(chan struct{})
	var landing sync.RWMutex
	tr.proxy.intercept(func(r *request) {
		if r.nth <= n {
			r.pass()
			return
		}
		if r.nth%2 == 0 && landing.TryRLock() {
			r.deliver()
			landing.RUnlock()
		}
		r.await(release)
		r.hangUp()
	})
	wait = func() {
		tr.until("the burst is under way", func() bool { return tr.proxy.bindings.Load() >= n+10 })
		landing.Lock()
	}
	return wait, func() { tr.proxy.intercept(nil); close(release) }
}

// hold keeps the first n bindings in the proxy until release, and then hands them to f.
func (tr *trial) hold(n int64, f func(*request)) (wait, release func()) {
	released := make(chan struct{})
	var handled atomic.Int64
	tr.proxy.interceptBindings(n, func(r *request) {
		defer handled.Add(1)
		r.await(released)
		f(r)
	})
	wait = func() { tr.until("the bindings are in flight", func() bool { return tr.proxy.bindings.Load() >= n }) }
	return wait, func() {
		close(released)
		tr.until("the held bindings are answered", func() bool { return handled.Load() == n })
	}
}

func (tr *trial) patchNode(name, patch string) {
	_, err := tr.Client.CoreV1().Nodes().Patch(tr.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	must(tr.t, err)
}

func (w *world) leaseHolder(name string) string {
	lease, err := w.Client.CoordinationV1().Leases("kube-system").Get(w.ctx, name, metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

// A standby waits out the duration that the leader wrote, so only leaders that are to be replaced need a short one.
var (
	shortLease = []string{"--leader-elect", "--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4500ms", "--leader-elect-retry-period=200ms"}
	longLease  = []string{"--leader-elect", "--leader-elect-lease-duration=20m", "--leader-elect-renew-deadline=10m", "--leader-elect-retry-period=200ms"}
)

func TestFaultKilledMidBurst(t *testing.T) {
	tr := newTrial(t)
	tr.burst()
	underWay, resume := tr.stallAfter(10)
	first := tr.serve()
	underWay()
	first.Stop()
	resume()
	tr.serve()
	tr.judge()
}

func TestFaultLeaderFailover(t *testing.T) {
	tr := newTrial(t)
	underWay, _ := tr.stallAfter(10)
	leader := tr.serve(shortLease...)
	tr.until("there is a leader", func() bool { return tr.leaseHolder("berth") != "" })
	standbyProxy := tr.newProxy()
	standby := tr.start(standbyProxy.kubeconfig, longLease...)
	standby.waitForReadiness(true)
	tr.burst()
	underWay()
	if n := standbyProxy.writes.Load(); n > 0 {
		t.Errorf("the standby made %d writes", n)
	}
	leader.Stop()
	tr.judge()
	standby.waitForMetric(`leader_election_master_status{name="berth"} 1`)
}

func TestFaultLeaderFrozenPastItsLease(t *testing.T) {
	tr := newTrial(t)
	leader := tr.serve(shortLease...)
	leader.waitForMetric(`leader_election_master_status{name="berth"} 1`)
	leader.waitForReadiness(true)
	must(t, leader.Signal(syscall.SIGSTOP))
	tr.start(tr.Kubeconfig, longLease...)
	tr.burst()
	tr.judge()

	// It wakes to a watch full of pending pods.
	must(t, leader.Signal(syscall.SIGCONT))
	if leader.exit() == nil {
		t.Error("it exited as if all were well")
	}
	if n := tr.proxy.writes.Load(); n > 0 {
		t.Errorf("it made %d writes without the Lease", n)
	}
}

func TestFaultLeaseTaken(t *testing.T) {
	tr := newTrial(t)
	tr.burst()
	leader := tr.serve(append(longLease, "--kube-api-qps=0.5", "--kube-api-burst=5")...)
	tr.until("the burst is under way", func() bool { return tr.proxy.bindings.Load() >= 5 })
	tr.kubectl("-n", "kube-system", "patch", "lease", "berth", "--type=merge", "-p", `{"spec":{"holderIdentity":"usurper"}}`)

	// The renew deadline is far off, so only noticing the new holder can stop it.
	if leader.exit() == nil || !strings.Contains(leader.log(), `lost to "usurper"`) {
		t.Errorf("it did not report losing the Lease:\n%s", leader.Tail())
	}
	if holder := tr.leaseHolder("berth"); holder != "usurper" {
		t.Errorf("it handed the Lease to %q on its way out", holder)
	}
	tr.serve()
	tr.judge()
}

func TestFaultAPIServerRestart(t *testing.T) {
	tr := newTrial(t)
	tr.burst()
	underWay, resume := tr.stallAfter(10)
	d := tr.serve()
	underWay()
	tr.StopAPIServer()
	resume()
	d.waitForReadiness(false)
	must(t, tr.StartAPIServer(tr.ctx))
	tr.judge()
}

func TestFaultWatchLost(t *testing.T) {
	for _, resource := range []string{"pods", "nodes"} {
		for name, expired := range map[string]bool{"dropped": false, "expired": true} {
			t.Run(resource+" "+name, func(t *testing.T) {
				tr := newTrial(t)
				tr.load(newPod("leaver", "8", on("n0")), newPod("reborn", "8", on("n1")))
				d := tr.serve()
				d.waitForReadiness(true)
				restore := tr.proxy.drop(resource)
				d.waitForReadiness(false)

				tr.deletePod("leaver")
				tr.deletePod("reborn")
				tr.load(newPod("reborn", "1"), newPod("stranger", "7", on("n2")), newNode("late", "4"))
				tr.patchNode("n4", `{"metadata":{"labels":{"disk":"hdd"}}}`)
				must(t, tr.Client.CoreV1().Nodes().Delete(tr.ctx, "n5", metav1.DeleteOptions{}))
				tr.burst()
				restore(expired)
				tr.judge()
				if expired && !strings.Contains(d.log(), "too old resource version") {
					t.Error("the watch did not expire")
				}
			})
		}
	}
}

func TestFaultBindFails(t *testing.T) {
	tr := newTrial(t)
	tr.burst()
	tr.proxy.interceptBindings(40, func(r *request) {
		statuses := []int{http.StatusForbidden, http.StatusInternalServerError, http.StatusConflict, http.StatusNotFound}
		if r.nth%5 == 0 {
			r.hangUp()
		}
		r.fail(statuses[r.nth%5-1])
	})
	tr.serve()
	tr.judge()
}

// With the watch frozen berth cannot know that these bindings landed, while other pods queue for their room.
func TestFaultBindTimesOutAfterSucceeding(t *testing.T) {
	tr := newTrial(t)
	tr.burst()
	thaw := tr.proxy.freeze("pods")
	tr.proxy.interceptBindings(30, func(r *request) {
		if r.deliver(); r.nth%2 == 0 {
			r.hangUp()
		}
		r.fail(http.StatusGatewayTimeout)
	})
	d := tr.serve()
	d.waitForReadiness(true)
	d.waitForMetric(`scheduler_pending_pods{queue="active"} 0`)
	thaw()
	tr.judge()

	end, _ := tr.replay()
	tr.eventually(func() error {
		bound := 0
		for _, pod := range end.pods {
			if pod.Spec.NodeName != "" {
				bound++
			}
		}
		if got := len(tr.events("reason=Scheduled")); got != bound {
			return fmt.Errorf("%d Scheduled events for %d bound pods", got, bound)
		}
		return nil
	})
}

func TestFaultBindLandsLongAfterTimingOut(t *testing.T) {
	tr := newTrial(t)
	tr.burst()
	const n = 30
	late := make(chan *request, n)
	tr.proxy.interceptBindings(n, func(r *request) {
		late <- r
		r.fail(http.StatusGatewayTimeout)
	})
	tr.serve()
	tr.judge()
	for range n {
		if r := <-late; r.deliver() != http.StatusConflict {
			t.Errorf("a binding of %s landed after its room was given away", r.pod())
		}
	}
}

func TestFaultNodesChangeMidFlight(t *testing.T) {
	tr := newTrial(t)
	inFlight, release := tr.hold(20, func(r *request) {
		if r.nth%2 == 0 {
			r.fail(http.StatusServiceUnavailable)
			return
		}
		tr.excuse(r.pod())
		r.pass()
	})
	tr.serve()
	tr.load(mixedPods("early", 20)...)
	inFlight()

	tr.patchNode("n0", `{"metadata":{"labels":{"disk":"hdd"}}}`)
	tr.patchNode("n1", `{"spec":{"unschedulable":true}}`)
	tr.patchNode("n2", `{"spec":{"taints":[{"key":"broken","effect":"NoSchedule"}]}}`)
	must(t, tr.Client.CoreV1().Nodes().Delete(tr.ctx, "n3", metav1.DeleteOptions{}))
	// Once berth has used the last change, it has seen them all.
	tr.load(newNode("last", "1", "last=yes"), newPod("witness", "1", selecting("last=yes")))
	tr.boundTo("witness", "last")

	tr.burst()
	release()
	tr.judge()
}

// The watch is frozen too, so only the API server can stop the bindings that were decided for the pods as they were.
func TestFaultPodsChangeMidFlight(t *testing.T) {
	for name, change := range map[string]func(tr *trial, pod string){
		"deleted": func(tr *trial, pod string) { tr.deletePod(pod) },
		"recreated": func(tr *trial, pod string) {
			tr.deletePod(pod)
			tr.load(newPod(pod, "1", selecting("disk=hdd")))
		},
		"relabelled": func(tr *trial, pod string) {
			_, err := tr.Client.CoreV1().Pods("default").Patch(tr.ctx, pod, types.MergePatchType, []byte(`{"metadata":{"labels":{"app":"shunned"}}}`), metav1.PatchOptions{})
			must(tr.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t)
			const n = 12
			tr.load(newPod("hermit-0", "1", on("n0"), apartFrom("app=shunned")), newPod("hermit-2", "1", on("n2"), apartFrom("app=shunned")))
			for i := range n {
				tr.load(newPod(fmt.Sprint("early-", i), "1", selecting("disk=ssd")))
			}
			inFlight, release := tr.hold(n, (*request).pass)
			thaw := tr.proxy.freeze("pods")
			tr.serve()
			inFlight()
			for i := range n {
				change(tr, fmt.Sprint("early-", i))
			}
			release()
			thaw()
			tr.burst()
			tr.judge()
		})
	}
}

func TestFaultAnotherSchedulerSharesTheNodes(t *testing.T) {
	tr := newTrial(t)
	tr.load(newPod("contested", "1", selecting(v1.LabelHostname+"=n0")))
	inFlight, release := tr.hold(1, (*request).pass)
	tr.serve()
	inFlight()
	tr.excuse("contested")
	must(t, tr.Client.CoreV1().Pods("default").Bind(tr.ctx, &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: "contested"}, Target: v1.ObjectReference{Name: "n1"},
	}, metav1.CreateOptions{}))
	release()

	// One watch brings all pods, so these are seen before any pod that is made after them.
	for i := range trialNodes - 1 {
		tr.load(newPod(fmt.Sprint("theirs-", i), "3", on(fmt.Sprint("n", i+1)), apartFrom("app=a0")))
	}
	tr.burst()
	tr.judge()
	tr.deletePod("theirs-1")
	tr.judge()
}

func TestFaultTooManyRequests(t *testing.T) {
	tr := newTrial(t)
	tr.load(newPod("patient", "1"))
	times := make(chan time.Time, 2)
	tr.proxy.interceptBindings(2, func(r *request) {
		if times <- time.Now(); r.nth == 2 {
			r.pass()
			return
		}
		r.reply.Header().Set("Retry-After", "2")
		r.fail(http.StatusTooManyRequests)
	})
	tr.serve()
	tr.judge()
	if first := <-times; (<-times).Sub(first) < 2*time.Second {
		t.Error("it tried again before Retry-After had passed")
	}
	if failures := tr.events("reason=FailedScheduling"); len(failures) > 0 {
		t.Errorf("a busy server was reported to the pod's owner: %s", failures[0].Message)
	}
}
