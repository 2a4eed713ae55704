package platform

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestRecognition(t *testing.T) {
	node := func(label, kubelet string) *v1.Node {
		n := &v1.Node{}
		n.Labels, n.Status.NodeInfo.KubeletVersion = map[string]string{label: "x"}, kubelet
		return n
	}
	for _, c := range []struct {
		about, server, want string
		nodes               []*v1.Node
	}{
		{"no sign", "v1.34.3", "", []*v1.Node{node("kubernetes.io/os", "v1.34.3")}},
		{"labels alone", "", "GKE", []*v1.Node{node("cloud.google.com/gke-nodepool", "")}},
		{"one node of several", "v1.34.1", "AKS", []*v1.Node{node("a", ""), node("kubernetes.azure.com/cluster", "")}},
		{"the server alone", "v1.34.1-eks-113cf36", "EKS", nil},
		{"kubelets alone", "", "EKS", []*v1.Node{node("karpenter.sh/nodepool", "v1.34.1-eks-113cf36")}},
		{"EKS's kubelet under another server", "v1.34.1", "", []*v1.Node{node("a", "v1.34.1-eks-113cf36")}},
		{"a distribution on a cloud", "", "OpenShift", []*v1.Node{node("node.openshift.io/os_id", ""), node("kubernetes.azure.com/role", "")}},
		{"a distribution with no label", "", "k3s", []*v1.Node{node("a", "v1.34.1+k3s1")}},
	} {
		for range 2 {
			var signs Signs
			for _, n := range c.nodes {
				signs = signs.With(n)
			}
			if got := signs.Platform(c.server).Name; got != c.want {
				t.Errorf("%s: got %q, want %q", c.about, got, c.want)
			}
			slices.Reverse(c.nodes)
		}
	}
}
