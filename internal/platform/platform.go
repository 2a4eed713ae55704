// Package platform knows the managed services and distributions of Kubernetes:
// how to tell one from its nodes, and what it does that Kubernetes by itself does not.
package platform

import (
	"cmp"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

// A Platform is one way of running Kubernetes. The zero value is one that berth does not recognise.
type Platform struct {
	Name string

	// DeviceTolerations is the ExtendedResourceToleration plugin.
	DeviceTolerations bool
	// NodeSelectors and Tolerations are the PodNodeSelector and PodTolerationRestriction
	// plugins, and ProjectSelectors is OpenShift's own. Each acts on annotations of a namespace.
	NodeSelectors, Tolerations, ProjectSelectors Plugin
	// CriticalQuota is set if the system priority classes need a ResourceQuota scoped to them.
	// QuotaNamespaces are the patterns of the namespaces in which the platform keeps one.
	CriticalQuota   bool
	QuotaNamespaces []string

	// Upgrade is the zero value where it is not known.
	Upgrade Upgrade

	labelPrefix string // of a label that only its nodes have
	versionMark string // in the version of its servers and kubelets
}

// A Plugin says whether a platform enables an admission plugin.
type Plugin uint8

// Unknown is for a platform that does not say, or leaves it to the administrator.
const (
	Unknown Plugin = iota
	On
	Off
)

// An Upgrade is what a platform's node upgrade does about a node that will not drain.
type Upgrade struct {
	Patience     time.Duration // for each node
	EvictsAnyway bool          // once that is over; otherwise the upgrade fails
}

// Where there are signs of several, the earlier row counts.
var platforms = []Platform{
	{Name: "OpenShift", labelPrefix: "node.openshift.io/", ProjectSelectors: On},
	{Name: "EKS", labelPrefix: "eks.amazonaws.com/", versionMark: "-eks-",
		DeviceTolerations: true, NodeSelectors: Off, Tolerations: Off, ProjectSelectors: Off,
		Upgrade: Upgrade{Patience: 15 * time.Minute}},
	{Name: "GKE", labelPrefix: "cloud.google.com/gke-", versionMark: "-gke.",
		DeviceTolerations: true, ProjectSelectors: Off,
		CriticalQuota: true, QuotaNamespaces: []string{"kube-system", "gke-*", "gmp-*"},
		Upgrade: Upgrade{Patience: time.Hour, EvictsAnyway: true}},
	{Name: "AKS", labelPrefix: "kubernetes.azure.com/",
		DeviceTolerations: true, NodeSelectors: On, Tolerations: On, ProjectSelectors: Off,
		Upgrade: Upgrade{Patience: 30 * time.Minute}},
	{Name: "OKE", labelPrefix: "oke.oraclecloud.com/", DeviceTolerations: true, ProjectSelectors: Off},
	{Name: "k3s", versionMark: "+k3s"},
	{Name: "RKE2", versionMark: "+rke2r"},
}

// Signs are what a cluster's nodes show of its platform, in whichever order they are seen.
type Signs struct{ label, kubelet row }

// A row is a place in the table counted from its end, so that the greater counts and 0 is none.
type row int

func find(matches func(*Platform) bool) row {
	for i := range platforms {
		if matches(&platforms[i]) {
			return row(len(platforms) - i)
		}
	}
	return 0
}

func byVersion(version string) row {
	return find(func(p *Platform) bool { return p.versionMark != "" && strings.Contains(version, p.versionMark) })
}

// With returns the signs with those of one more node.
func (s Signs) With(node *v1.Node) Signs {
	for key := range node.Labels {
		s.label = max(s.label, find(func(p *Platform) bool { return p.labelPrefix != "" && strings.HasPrefix(key, p.labelPrefix) }))
	}
	s.kubelet = max(s.kubelet, byVersion(node.Status.NodeInfo.KubeletVersion))
	return s
}

// Platform weighs the signs with the API server's version, which may be "".
// Kubelets come last, since a service's build of them also runs outside it.
func (s Signs) Platform(serverVersion string) Platform {
	version := s.kubelet
	if serverVersion != "" {
		version = byVersion(serverVersion)
	}
	if r := cmp.Or(s.label, version); r != 0 {
		return platforms[len(platforms)-int(r)]
	}
	return Platform{}
}
