package sim

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/release"
)

// Release is the one that the world answers for.
func (w *World) Release() release.Release { return w.chain.Release }

// ReleaseAssumptions are those of its assumptions that the choice of release rests on.
func (w *World) ReleaseAssumptions() []string { return w.releaseAssumptions }

// releaseOf picks the release to answer for: the one asked for, or the server's, or that of the newest kubelet.
func releaseOf(snapshot *object.Snapshot, settings Settings) (r release.Release, assumptions []string) {
	assume := func(format string, args ...any) { assumptions = append(assumptions, fmt.Sprintf(format, args...)) }
	r = release.Default
	for _, sign := range []struct {
		version, says string
		indirect      bool
	}{
		{settings.KubeVersion, "the release asked for is", false},
		{snapshot.Version, "this cluster runs", false},
		{newestKubelet(snapshot), "the newest kubelet runs", true},
	} {
		if sign.version == "" {
			continue
		}
		nearest, known := release.Nearest(sign.version)
		if nearest == (release.Release{}) {
			assume("%s %q, which is no release of Kubernetes that berth can read", sign.says, sign.version)
			continue
		}
		if r = nearest; !known {
			assume("%s %s, which berth does not know: it is judged as %s, the nearest that berth does", sign.says, sign.version, r)
		} else if sign.indirect && r != release.Default {
			assume("%s %s, so the control plane is assumed to run %s", sign.says, sign.version, r)
		}
		break
	}
	if !r.Tested() {
		assume("Kubernetes %s is assumed to behave as it is described: berth has not been compared with its binaries", r)
	}
	if settings.KubeVersion == "" {
		r = r.With(gatesShownBy(snapshot.Pods)...)
	}
	if storesPodGroups(snapshot, r) {
		r = r.With(release.GenericWorkload)
	}
	r, _ = r.Under(settings.Gates)
	return r, assumptions
}

// newestKubelet is a lower bound: no kubelet may be newer than the API server.
func newestKubelet(snapshot *object.Snapshot) (text string) {
	newest := version.MajorMinor(0, 0)
	for _, o := range snapshot.Objects {
		if node, ok := o.(*v1.Node); ok && node.Status.NodeInfo.KubeletVersion != text {
			if v, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion); err == nil && v.GreaterThan(newest) {
				newest, text = v, node.Status.NodeInfo.KubeletVersion
			}
		}
	}
	return text
}

// gatesShownBy lists the features without which the server would not have stored these pods as they are.
func gatesShownBy(pods []*object.Pod) (shown []release.Feature) {
	compares := func(t v1.Toleration) bool { return t.Operator == v1.TolerationOpGt || t.Operator == v1.TolerationOpLt }
	var compared, sized bool
	for shape := range object.Shapes(pods) {
		compared = compared || slices.ContainsFunc(shape.Spec.Tolerations, compares)
		sized = sized || shape.Spec.Resources.Size() > 0
	}
	if compared {
		shown = append(shown, release.TaintTolerationComparisonOperators)
	}
	if sized {
		shown = append(shown, release.PodResourcesField, release.PodLevelResources)
	}
	return shown
}

// A topologyKey is a shape in one zone and region.
type topologyKey struct {
	shape  *v1.Pod
	labels string
}

// A topology is what the API server copies from one version of a node. Reading it anew would cost more than a decision.
type topology struct {
	of     *v1.Node
	labels map[string]string
	text   string
}

func (w *World) topologyOf(name string) *topology {
	t, node := w.topologies[name], w.engine.Node(name)
	if t == nil || t.of != node {
		copied := w.chain.TopologyLabels(node)
		t = &topology{node, copied, labels.Set(copied).String()}
		w.topologies[name] = t
	}
	return t
}

// labelWithTopology gives a pod, just before the engine has it, the labels that the API server copies from its node.
func (w *World) labelWithTopology(p *Pod, node string) {
	copied := w.topologyOf(node)
	if len(copied.labels) == 0 {
		return
	}
	relabel := func() *v1.Pod {
		pod := *p.Pod
		pod.Labels = labels.Merge(pod.Labels, copied.labels)
		return &pod
	}
	w.change(p, func() {
		if p.Pod.Name != "" {
			p.Pod = relabel()
		} else {
			p.Pod = memo.Get(w.labelled, topologyKey{p.Pod, copied.text}, relabel)
		}
	})
	index := &w.namespace(p.Namespace).budgets
	index.file(w, p)
	if budgets := index.matching(p.Labels); !slices.Equal(budgets, p.budgets) {
		w.count(p, podCounts{}.minus(p.podCounts()))
		set(w, &p.budgets, budgets)
		w.count(p, p.podCounts())
	}
}
