package watch_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const (
	webFails  = `berth_drill_workload_fails{loss="zone",workload="Deployment/web",workload_namespace="default"}`
	decisions = "berth_shadow_decisions_total"
	// quiet is longer than the time within which the shadow takes two changes to have raced.
	quiet = 2500 * time.Millisecond
)

func judged(decision, result string) string {
	return fmt.Sprintf("%s{decision=%q,result=%q}", decisions, decision, result)
}

func TestALossOfSurvivabilityShowsAndOutlastsOutages(t *testing.T) {
	web := fixture.App{Name: "web", Replicas: 2, Pod: fixture.Apart("web", fixture.Zone)}
	w := newWorld(t, node("a1", "a", 4)+node("b1", "b", 4)+web.String())
	_, err := w.StartControllers(t.Context(), kubetest.ControllerOptions{Controllers: []string{"deployment", "replicaset"}})
	must(t, err)
	_, err = w.StartKubelet(t.Context(), kubetest.KubeletOptions{})
	must(t, err)
	w.startScheduler()
	w.await("berth_drill_down_workloads", 0)
	w.kubectl("rollout", "status", "deployment/web")
	w.load(node("c1", "c", 4))
	w.await("berth_drill_ok", 1)
	w.await(`berth_drill_scenarios{loss="zone",result="pass"}`, 3)
	w.await("berth_watch_gaps", 0)

	w.kubectl("cordon", "c1")
	planted := time.Now()
	w.await(webFails, 1)
	t.Log("it showed after", time.Since(planted))
	w.load(pod("huge", "huge", 9000, ""))
	w.await(`berth_pending_pods{cause="resources"}`, 1)
	w.load(fixture.App{Name: "lost", Replicas: 1, Pod: "nodeSelector: {disk: none}"}.String())
	w.until("lint finds something", func() bool { return w.metric("berth_lint_findings") > 0 })
	exported := w.answers()

	// A restarted server has forgotten the versions that the watches would resume from. This one also refuses some of them.
	w.kubectl("patch", "clusterrole", "berth-reader", "--type=json", "-p", `[{"op":"replace","path":"/rules/0/verbs","value":["list"]}]`)
	w.StopAPIServer()
	w.await("berth_watch_stale", 1)
	if status, _ := w.get("/readyz"); status != http.StatusServiceUnavailable || w.metric(webFails) != 1 {
		t.Errorf("cut off, /readyz gives %d, and the metrics are:\n%s", status, w.answers())
	}
	must(t, w.StartAPIServer(t.Context()))
	w.until("it says what it lacks", func() bool { return strings.Contains(w.log(), "apply deploy/reader") })
	if w.metric("berth_watch_stale") != 1 {
		t.Error("without the right to watch, it passes for current")
	}
	w.kubectl("apply", "-k", fixture.Path(t, "deploy", "reader"))
	w.await("berth_watch_stale", 0)
	w.kubectl("uncordon", "c1")
	w.await(webFails, -1)

	testdata := fixture.Path(t, "internal", "watch", "testdata")
	w.kubectl("create", "-f", filepath.Join(testdata, "crd.yaml"))
	w.until("the kind is served", func() bool {
		_, err := w.Kubectl(t.Context(), "apply", "-f", filepath.Join(testdata, "cache.yaml"))
		return err == nil
	})
	w.kubectl("patch", "clusterrole", "berth-reader", "--type=json", "-p", `[{"op":"add","path":"/rules/-","value":{"apiGroups":["example.com"],"resources":["caches"],"verbs":["list"]}}]`)

	// With one zone left there is none to lose, which is no recovery.
	w.kubectl("delete", "node", "c1")
	w.await(webFails, 1)
	w.kubectl("delete", "node", "b1")
	w.await(`berth_drill_scenarios{loss="zone"`, 0)
	w.await(webFails, 1)

	must(t, w.berth.Signal(syscall.SIGTERM))
	must(t, w.berth.Wait())

	// Nor is a restart, here with a kind of the user's own.
	w.start("--adapters", filepath.Join(testdata, "adapter.yaml"))
	w.until("it knows the cache", func() bool { return strings.Contains(w.answers(), `workload="Cache/sessions"`) })
	w.await(`berth_drill_workload_undecided{loss="zone",workload="Deployment/web"`, 1)
	checkMetricsExist(t, exported+w.answers())
}

func checkMetricsExist(t testing.TB, exported string) {
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(fixture.Path(t, "deploy", "watch", file))
		must(t, err)
		for _, name := range regexp.MustCompile(`berth_\w+`).FindAllString(string(text), -1) {
			if !regexp.MustCompile(`(?m)^` + name + `\b`).MatchString(exported) {
				t.Errorf("%s reads %s, which is not exported", file, name)
			}
		}
	}
}

func TestWrongDecisionsAreCaughtAndSaved(t *testing.T) {
	saved := t.TempDir()
	w := newWorld(t, node("a1", "a", 4)+node("b1", "b", 4)+pod("first", "db", 3000, "nodeName: a1"), "--save-dir", saved, "--max-saved=2")
	bind := func(name, node string) {
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name}, Target: v1.ObjectReference{Name: node}}
		must(t, w.Client.CoreV1().Pods("default").Bind(t.Context(), binding, metav1.CreateOptions{}))
	}
	time.Sleep(quiet)

	w.load(pod("second", "db", 100, fixture.Apart("db", fixture.Zone)))
	bind("second", "a1")
	w.await(judged("binding", "disagreed"), 1)
	files, err := filepath.Glob(filepath.Join(saved, "*"))
	must(t, err)
	if len(files) != 1 || !strings.Contains(w.log(), "anti-affinity") {
		t.Fatalf("it saved %q, and logged:\n%s", files, w.log())
	}
	text, err := os.ReadFile(files[0])
	if must(t, err); strings.Contains(string(text)+w.log(), "hunter2") {
		t.Error("an environment value was kept")
	}
	out, err := exec.CommandContext(t.Context(), kubetest.Berth(t), "why", "-n", "default", "pod/second", "--snapshot", files[0], "-o", "json").CombinedOutput()
	if err != nil || !regexp.MustCompile(`"node": ?"b1"`).Match(out) {
		t.Errorf("the snapshot does not put the pod on b1 (%v):\n%s", err, out)
	}

	// Another pod's arrival on that node is no excuse for one that breaks its own node selector.
	w.load(pod("picky", "picky", 100, "nodeSelector: {"+fixture.Zone+": b}") + pod("bystander", "bystander", 100, "nodeName: a1"))
	bind("picky", "a1")
	w.await(judged("binding", "disagreed"), 2)
	time.Sleep(quiet)

	w.load(pod("crowded", "crowded", 100, ""))
	bind("crowded", "a1") // it fits, but b1 is emptier
	w.await(judged("binding", "disagreed"), 3)
	w.load(pod("spurned", "spurned", 100, ""))
	w.kubectl("patch", "pod", "spurned", "--subresource=status", "-p", `{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}}`)
	w.await(judged("unschedulable", "disagreed"), 1)
	if files, _ := os.ReadDir(saved); len(files) != 2 {
		t.Errorf("it saved %d disagreements, where 2 is the most", len(files))
	}
}

// mixedPod is the nth of a run of pods with every common kind of rule, a few of which fit nowhere.
func mixedPod(n int) string {
	app := fmt.Sprint("app", n%7, "-", n/50)
	rules := []string{
		"", fixture.Apart(app, fixture.Host), fixture.Spread(app, fixture.Zone), fixture.Beside(app, fixture.Zone),
		fixture.Prefers(fmt.Sprint("n", n%20)), "nodeSelector: {" + fixture.Zone + ": z1}", fixture.Apart(app, fixture.Zone),
	}
	return pod(fmt.Sprint("p", n), app, 50+n%5*100, rules[n%7])
}

func nodes(count int) (documents string) {
	for i := range count {
		documents += node(fmt.Sprint("n", i), fmt.Sprint("z", i%3), 8+i%4*8)
	}
	return documents
}

// churn has kube-scheduler decide on 50 pods at once, and deletes the 50 of three waves before.
func (w *world) churn(wave int) {
	var documents strings.Builder
	for n := range 50 {
		documents.WriteString(mixedPod(50*wave + n))
	}
	w.load(documents.String())
	pods := w.Client.CoreV1().Pods("default")
	w.until("kube-scheduler has decided", func() bool {
		list, err := pods.List(w.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
		return err == nil && !slices.ContainsFunc(list.Items, func(p v1.Pod) bool { return len(p.Status.Conditions) == 0 })
	})
	for n := 50 * (wave - 3); n >= 0 && n < 50*(wave-2); n++ {
		must(w.t, pods.Delete(w.t.Context(), fmt.Sprint("p", n), *metav1.NewDeleteOptions(0)))
	}
}

func (w *world) startScheduler() {
	_, err := w.StartScheduler(w.t.Context(), nil)
	must(w.t, err)
	time.Sleep(quiet)
}

func TestNoDisagreementWithKubeScheduler(t *testing.T) {
	t.Parallel()
	// kube-scheduler samples among the nodes of the larger cluster.
	for name, size := range map[string]int{"scoring all": 30, "sampling": 150} {
		t.Run(name, func(t *testing.T) {
			w, count := newWorld(t, nodes(size)), fixture.Count(t, "BERTH_SHADOWED", 200)
			w.startScheduler()
			for wave := range count / 50 {
				w.churn(wave)
			}
			w.until("every decision is judged", func() bool { return w.metric(decisions) >= float64(count/50*50) })
			t.Log("\n", strings.Join(regexp.MustCompile(decisions+".*\n").FindAllString(w.answers(), -1), ""))
			if w.metric(judged("binding", "disagreed"))+w.metric(judged("unschedulable", "disagreed")) > 0 {
				t.Errorf("berth disagrees:\n%s", w.log())
			}
			if w.metric(judged("binding", "agreed")) == 0 || w.metric(judged("unschedulable", "agreed")) == 0 || (w.metric(judged("binding", "sampled")) > 0) != (size > 100) {
				t.Error("a kind of decision was never met")
			}
		})
	}
}

// BenchmarkChurn creates and deletes BERTH_CHURN pods, and fails if the heap grows. The shadow's history fills after 8,000.
func BenchmarkChurn(b *testing.B) {
	count := fixture.Count(b, "BERTH_CHURN", 16_000)
	w := newWorld(b, nodes(30))
	w.startScheduler()
	var peaks [4]float64 // of the heap that the collector aims for, which is twice what is live
	for wave := range count / 50 {
		w.churn(wave)
		quarter := &peaks[wave*len(peaks)/(count/50)]
		*quarter = max(*quarter, w.metric("go_memstats_next_gc_bytes")/(1<<20))
	}
	b.Logf("the heap's goal peaked at %.1f MiB in each quarter; %.0f MiB are resident\n%s", peaks, w.metric("process_resident_memory_bytes")/(1<<20), w.answers())
	if peaks[3] > 1.2*max(peaks[1], peaks[2]) {
		b.Error("the heap grows")
	}
}

func TestAlertRules(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("promtool is not on the PATH")
	}
	for _, args := range [][]string{
		{"check", "rules", fixture.Path(t, "deploy", "watch", "alerts.yaml")},
		{"test", "rules", fixture.Path(t, "internal", "watch", "testdata", "alerts_test.yaml")},
	} {
		if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args[0], err, out)
		}
	}
}
