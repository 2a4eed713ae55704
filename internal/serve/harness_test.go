package serve_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

var must = kubetest.Must

// One control plane serves every test, and is wiped between them.
var (
	stopControlPlane = func() {}
	controlPlane     = sync.OnceValues(func() (*kubetest.Cluster, error) {
		dir, err := os.MkdirTemp("", "berth-serve-")
		if err != nil {
			return nil, err
		}
		c, err := kubetest.Start(context.Background(), dir)
		stopControlPlane = func() {
			if c != nil {
				c.Stop()
			}
			_ = os.RemoveAll(dir)
		}
		return c, err
	})
)

func TestMain(m *testing.M) {
	m.Run()
	stopControlPlane()
}

// A world is the control plane as one test sees it.
type world struct {
	*kubetest.Cluster
	t   *testing.T
	ctx context.Context
}

func newWorld(t *testing.T) *world {
	kubetest.RequireBinaries(t)
	c, err := controlPlane()
	must(t, err)
	t.Cleanup(func() { must(t, c.Wipe(context.Background())) })
	return &world{c, t, t.Context()}
}

func (w *world) load(objects ...runtime.Object) {
	w.t.Helper()
	must(w.t, w.Load(w.ctx, objects...))
}

func (w *world) apply(yaml string) {
	w.t.Helper()
	w.load(fixture.Parse(w.t, yaml)...)
}

func (w *world) kubectl(args ...string) string {
	w.t.Helper()
	out, err := w.Kubectl(w.ctx, args...)
	must(w.t, err)
	return out
}

func (w *world) eventually(check func() error) {
	w.t.Helper()
	must(w.t, kubetest.Eventually(w.ctx, func(context.Context) error { return check() }))
}

func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	w.eventually(func() error {
		if !done() {
			return fmt.Errorf("it never came to pass that %s", what)
		}
		return nil
	})
}

func (w *world) pod(name string) *v1.Pod {
	w.t.Helper()
	pod, err := w.Client.CoreV1().Pods("default").Get(w.ctx, name, metav1.GetOptions{})
	must(w.t, err)
	return pod
}

func (w *world) deletePod(name string) {
	w.t.Helper()
	must(w.t, w.Client.CoreV1().Pods("default").Delete(w.ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

// bound waits for a pod to be bound, and returns its node.
func (w *world) bound(name string) (node string) {
	w.t.Helper()
	w.until(name+" is bound", func() bool { node = w.pod(name).Spec.NodeName; return node != "" })
	return node
}

func (w *world) boundTo(name, want string) {
	w.t.Helper()
	if got := w.bound(name); got != want {
		w.t.Fatalf("%s is on %s, want %s", name, got, want)
	}
}

// pending waits for a pod to be reported unscheduled for a reason, with a message that contains part.
func (w *world) pending(name, reason, part string) {
	w.t.Helper()
	w.eventually(func() error {
		pod := w.pod(name)
		if pod.Spec.NodeName != "" {
			w.t.Fatalf("%s was bound to %s", name, pod.Spec.NodeName)
		}
		if c := conditionOf(pod, v1.PodScheduled); c.Status != v1.ConditionFalse || c.Reason != reason || !strings.Contains(c.Message, part) {
			return fmt.Errorf("%s has %+v, want %s with %q", name, c, reason, part)
		}
		return nil
	})
}

func conditionOf(pod *v1.Pod, kind v1.PodConditionType) v1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return v1.PodCondition{}
}

func (w *world) events(selector string) []v1.Event {
	w.t.Helper()
	list, err := w.Client.CoreV1().Events("").List(w.ctx, metav1.ListOptions{FieldSelector: selector})
	must(w.t, err)
	return list.Items
}

// event waits for an event about a pod, given as "Type Reason Message".
func (w *world) event(pod, want string) {
	w.t.Helper()
	w.eventually(func() error {
		var got []string
		for _, e := range w.events("involvedObject.name=" + pod) {
			got = append(got, e.Type+" "+e.Reason+" "+e.Message)
		}
		if !slices.Contains(got, want) {
			return fmt.Errorf("%s has events %q, want %q", pod, got, want)
		}
		return nil
	})
}

func (w *world) file(content string) string {
	path := filepath.Join(w.t.TempDir(), "file")
	must(w.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (w *world) kubeconfig(host, token string) string {
	path := filepath.Join(w.t.TempDir(), "kubeconfig")
	must(w.t, w.WriteKubeconfig(path, host, token))
	return path
}

// A daemon is a running berth serve, built with the race detector.
type daemon struct {
	*kubetest.Process
	w    *world
	port int
}

// start runs berth serve without leader election, unless args say otherwise, and waits for its port.
func (w *world) start(kubeconfig string, args ...string) *daemon {
	w.t.Helper()
	ports, err := kubetest.FreePorts(1)
	must(w.t, err)
	process, err := w.StartProcess(kubetest.BerthWithRace(w.t), slices.Concat(
		[]string{"serve", "--leader-elect=false"}, args,
		[]string{"--kubeconfig", kubeconfig, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", ports[0]),
			"--tls-cert-file", w.CertFile, "--tls-private-key-file", w.KeyFile})...)
	must(w.t, err)
	d := &daemon{process, w, ports[0]}
	w.t.Cleanup(func() {
		d.Stop()
		if log := d.log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic:") {
			w.t.Errorf("berth went wrong:\n%s", log)
		} else if w.t.Failed() {
			w.t.Logf("berth's log ends:\n%s", d.Tail())
		}
	})
	must(w.t, d.WaitReady(w.ctx, func(context.Context) error { _, _, err := d.get("/livez", ""); return err }))
	return d
}

func (d *daemon) log() string {
	log, err := os.ReadFile(d.Log)
	must(d.w.t, err)
	return string(log)
}

func (d *daemon) get(path, token string, certificates ...tls.Certificate) (status int, body string, err error) {
	roots, err := cert.NewPool(d.w.CertFile)
	must(d.w.t, err)
	request, err := http.NewRequestWithContext(d.w.ctx, http.MethodGet, fmt.Sprint("https://127.0.0.1:", d.port, path), nil)
	must(d.w.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (d *daemon) waitForReadiness(want bool) {
	d.w.t.Helper()
	d.w.until(fmt.Sprint("readiness is ", want), func() bool {
		status, _, err := d.get("/readyz", "")
		return err == nil && (status == http.StatusOK) == want
	})
}

func (d *daemon) waitForMetric(line string) {
	d.w.t.Helper()
	d.w.until("/metrics has "+line, func() bool {
		_, text, _ := d.get("/metrics", d.w.Config.BearerToken)
		return strings.Contains(text, "\n"+line+"\n")
	})
}

// exit waits for the process to end, and returns an error unless its status was 0.
func (d *daemon) exit() error {
	d.w.t.Helper()
	d.w.until("berth exits", func() bool {
		select {
		case <-d.Done():
			return true
		default:
			return false
		}
	})
	return d.Wait()
}

// labelsOf turns "a=1", "b=2" into a map.
func labelsOf(pairs ...string) map[string]string {
	labels := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		labels[name] = value
	}
	return labels
}

func newNode(name, cpu string, labels ...string) *v1.Node {
	size := v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu), v1.ResourceMemory: resource.MustParse("64Gi"), v1.ResourcePods: resource.MustParse("110")}
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labelsOf(append(labels, v1.LabelHostname+"="+name)...)},
		Status:     v1.NodeStatus{Capacity: size, Allocatable: size},
	}
}

func newPod(name, cpu string, options ...func(*v1.Pod)) *v1.Pod {
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: v1.PodSpec{SchedulerName: "berth", Containers: []v1.Container{{
			Name: "main", Image: "app", Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu)}},
		}}},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

func labelled(pairs ...string) func(*v1.Pod) {
	return func(p *v1.Pod) { p.Labels = labelsOf(pairs...) }
}

func selecting(pairs ...string) func(*v1.Pod) {
	return func(p *v1.Pod) { p.Spec.NodeSelector = labelsOf(pairs...) }
}

func scheduledBy(name string) func(*v1.Pod) { return func(p *v1.Pod) { p.Spec.SchedulerName = name } }

// on stands for another scheduler's work.
func on(node string) func(*v1.Pod) {
	return func(p *v1.Pod) { p.Spec.SchedulerName, p.Spec.NodeName = "other", node }
}

func hostTerm(pair string) []v1.PodAffinityTerm {
	return []v1.PodAffinityTerm{{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: labelsOf(pair)}}}
}

func apartFrom(pair string) func(*v1.Pod) {
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: hostTerm(pair)}}
	}
}

func near(pair string) func(*v1.Pod) {
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: hostTerm(pair)}}
	}
}
