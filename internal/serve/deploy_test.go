package serve_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// exerciseEveryPermission makes berth send each kind of request that it has.
func (w *world) exerciseEveryPermission(d *daemon, scheduler string) {
	w.t.Helper()
	w.apply(storage)
	w.startProvisioner()
	class, urgent := priority(100)
	by := scheduledBy(scheduler)
	w.load(class, newNode("b", "3"), newPod("victim", "1", on("b")),
		newPod("static", "1", by, w.claim("static", "local")), newPod("dynamic", "1", by, w.claim("dynamic", "cloud")))
	w.bound("static")
	w.bound("dynamic")
	if w.Release(w.t).Has(release.DynamicResourceAllocation) {
		w.load(devicetest.Class(devicetest.GPU), gpus("b", 1), gpuClaim("gpu"), newPod("gpu", "0", by, claiming("gpu")), newPod("gpu-too", "0", by, claiming("gpu")))
		w.bound("gpu")
		w.bound("gpu-too")
	}
	w.load(newPod("urgent", "1", by, urgent))
	w.until("a pod is preempted", func() bool { return len(w.events("reason=Preempted")) > 0 })
	w.pending("urgent", v1.PodReasonUnschedulable, "")
	d.waitForMetric("scheduler_preemption_victims_count 1")
	if log := d.log(); strings.Contains(log, "forbidden") {
		w.t.Errorf("it lacks a permission:\n%s", log)
	}
}

func TestInstallAsASecondScheduler(t *testing.T) {
	w := newWorld(t)
	w.kubectl("apply", "--warnings-as-errors", "-k", fixture.Path(t, "deploy"))
	deployment, err := w.Client.AppsV1().Deployments("kube-system").Get(w.ctx, "berth", metav1.GetOptions{})
	must(t, err)
	spec := deployment.Spec.Template.Spec

	w.load(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "strict", Labels: labelsOf("pod-security.kubernetes.io/enforce=restricted")}})
	_, err = w.Client.CoreV1().Pods("strict").Create(w.ctx, &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "berth"}, Spec: spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(t, err)

	token := strings.TrimSpace(w.kubectl("-n", "kube-system", "create", "token", spec.ServiceAccountName))
	container := spec.Containers[0]
	d := w.start(w.kubeconfig(w.Config.Host, token), append(container.Args[1:], "--leader-elect")...)
	w.exerciseEveryPermission(d, "berth")

	for _, c := range []struct {
		path, token string
		want        int
	}{
		{container.LivenessProbe.HTTPGet.Path, "", http.StatusOK},
		{container.ReadinessProbe.HTTPGet.Path, "", http.StatusOK},
		{"/healthz", "", http.StatusOK},
		{"/metrics", "", http.StatusUnauthorized},
		{"/debug/pprof/heap", "", http.StatusUnauthorized},
		{"/metrics", "not-a-token", http.StatusUnauthorized},
		{"/metrics", token, http.StatusForbidden},
		{"/metrics", w.Config.BearerToken, http.StatusOK},
	} {
		if got, _, err := d.get(c.path, c.token); got != c.want {
			t.Errorf("%s with a token of %d bytes: status %d (%v), want %d", c.path, len(c.token), got, err, c.want)
		}
	}
	must(t, d.Signal(syscall.SIGTERM))
	must(t, d.exit())
	for line := range strings.Lines(d.log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
}

func TestReplaceKubeSchedulerAndGoBack(t *testing.T) {
	w := newWorld(t)
	elected := &configv1.KubeSchedulerConfiguration{}
	elected.LeaderElection.LeaderElect, elected.LeaderElection.RetryPeriod.Duration = new(true), 200*time.Millisecond
	peer, err := w.StartScheduler(w.ctx, elected)
	must(t, err)
	t.Cleanup(peer.Stop)
	w.until("kube-scheduler leads", func() bool { return w.leaseHolder("kube-scheduler") != "" })

	// berth gets kube-scheduler's identity, and the flags of the static pod.
	manifest := fixture.Path(t, "deploy", "replace", "berth.yaml")
	w.kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-f", manifest)
	args := fixture.Read(t, manifest)[0].(*v1.Pod).Spec.Containers[0].Args[1:]
	for i := range args {
		args[i] = strings.Replace(args[i], "/etc/kubernetes", fixture.Path(t, "deploy", "replace"), 1)
	}
	identity, err := clientcmd.LoadFromFile(w.Kubeconfig)
	must(t, err)
	for _, user := range identity.AuthInfos {
		user.Impersonate = "system:kube-scheduler"
	}
	kubeconfig := w.file("")
	must(t, clientcmd.WriteToFile(*identity, kubeconfig))
	d := w.start(kubeconfig, slices.Concat(args, longLease)...)
	d.waitForMetric(`leader_election_master_status{name="kube-scheduler"} 0`)

	w.load(newPod("unplaceable", "1", scheduledBy(v1.DefaultSchedulerName), selecting("no=where")))
	w.pending("unplaceable", v1.PodReasonUnschedulable, "")
	theirs, err := peer.Metrics(w.ctx)
	must(t, err)
	must(t, peer.Signal(syscall.SIGTERM))
	w.exerciseEveryPermission(d, v1.DefaultSchedulerName)

	_, ours, err := d.get("/metrics", w.Config.BearerToken)
	must(t, err)
	stable := regexp.MustCompile(`# HELP (scheduler_\w+) \[STABLE\]`).FindAllStringSubmatch(theirs, -1)
	if len(stable) < 5 {
		t.Errorf("kube-scheduler has only these stable metrics: %q", stable)
	}
	for _, match := range stable {
		if !strings.Contains(ours, "# HELP "+match[1]+" ") {
			t.Errorf("berth lacks the stable metric %s", match[1])
		}
	}

	// The Lease is long, so kube-scheduler can come back only if berth hands it over.
	peer, err = w.StartScheduler(w.ctx, elected)
	must(t, err)
	t.Cleanup(peer.Stop)
	must(t, d.Signal(syscall.SIGTERM))
	must(t, d.exit())
	w.load(newNode("c", "1", "no=where"))
	w.until("kube-scheduler binds again", func() bool {
		return w.pod("unplaceable").Spec.NodeName == "c" || w.pod("urgent").Spec.NodeName == "c"
	})
}

func clientCertificate(t *testing.T, group string) (tls.Certificate, []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "prometheus", Organization: []string{group}}, NotAfter: time.Now().Add(time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(t, err)
	pem, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, pem
}

func TestClientCertificates(t *testing.T) {
	w := newWorld(t)
	monitor, monitorPEM := clientCertificate(t, "system:monitoring")
	nobody, nobodyPEM := clientCertificate(t, "nobodies")
	unknown, _ := clientCertificate(t, "system:monitoring")
	d := w.start(w.Kubeconfig, "--client-ca-file", w.file(string(monitorPEM)+string(nobodyPEM)))
	for want, certificate := range map[int]tls.Certificate{http.StatusOK: monitor, http.StatusForbidden: nobody, http.StatusUnauthorized: unknown} {
		if got, _, err := d.get("/metrics", "", certificate); got != want {
			t.Errorf("status %d (%v), want %d", got, err, want)
		}
	}
}
