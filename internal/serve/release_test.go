package serve_test

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-scheduler/berth/internal/release"
)

// BERTH_KUBE_VERSION runs this against an older release, whose role may lack a kind that berth watches in a later one.
func TestFollowsTheServersReleaseOnItsBuiltInRole(t *testing.T) {
	w := newWorld(t)
	identity, err := clientcmd.LoadFromFile(w.Kubeconfig)
	must(t, err)
	for _, user := range identity.AuthInfos {
		user.Impersonate = "system:kube-scheduler"
	}
	kubeconfig := w.file("")
	must(t, clientcmd.WriteToFile(*identity, kubeconfig))
	d := w.start(kubeconfig)
	w.exerciseEveryPermission(d, "berth")

	tainted := newNode("tainted", "1", "only=here")
	tainted.Spec.Taints = []v1.Taint{{Key: "k", Value: "v", Effect: v1.TaintEffectNoSchedule}}
	w.load(tainted, newPod("barred", "1", selecting("only=here")))
	words := "untolerated taint {k: v}"
	if w.Release(t).Has(release.AnonymousTaints) {
		words = "untolerated taint(s)"
	}
	w.pending("barred", v1.PodReasonUnschedulable, words)
	if want := `release="` + w.Release(t).String() + `"`; !strings.Contains(d.log(), want) {
		t.Errorf("the log lacks %s:\n%s", want, d.log())
	}
}

func TestPodThatWaitsForItsVolumeIsNominated(t *testing.T) {
	w := newWorld(t)
	w.apply(storage)
	w.load(newNode("a", "8"), newPod("waits", "1", w.claim("data", "cloud")), newPod("plain", "1"))
	w.start(w.Kubeconfig, "--feature-gates=NominatedNodeNameForExpectation=true,Unheard=true")
	node := w.selectedNode("data")
	if pod := w.pod("waits"); pod.Status.NominatedNodeName != node || pod.Spec.NodeName != "" {
		t.Errorf("its claim is for %s, and it is nominated to %q and bound to %q", node, pod.Status.NominatedNodeName, pod.Spec.NodeName)
	}
	w.startProvisioner()
	w.boundTo("waits", node)
	if w.bound("plain"); w.pod("plain").Status.NominatedNodeName != "" {
		t.Error("a pod with nothing to wait for was nominated")
	}
}
