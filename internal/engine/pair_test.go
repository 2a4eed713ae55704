package engine_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/memo"
	compact "github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/release"
)

// A pair is the engine and the twin, fed the same changes.
type pair struct {
	*generator
	t       *testing.T
	config  *profile.Config
	cluster *engine.Cluster
	undos   []func()
	history []string
	shapes  map[string]*v1.Pod
}

func newPair(t *testing.T, seed uint64, nodes, podsPerNode int) *pair {
	releases := release.All()
	p := emptyPair(t, seed, releases[seed%uint64(len(releases))], generateProfiles(seed, 2), nodes)
	p.populate(nodes, podsPerNode, func(o object) { p.apply(change{object: o}) })
	return p
}

func emptyPair(t *testing.T, seed uint64, r release.Release, ps profiles, nodes int) *pair {
	config, err := profile.NewConfig(ps.config(), r)
	if err != nil {
		t.Fatal(err)
	}
	return &pair{generator: newGenerator(seed, newWorld(r), ps, nodes), t: t, config: config, cluster: engine.New(config), shapes: map[string]*v1.Pod{}}
}

// rebuilt returns a new engine that is given the twin's objects in random order.
func (p *pair) rebuilt() *engine.Cluster {
	objects, cluster := p.world.everything(), engine.New(p.config)
	var expected []runtime.Object
	for _, o := range objects {
		expected = append(expected, o)
	}
	cluster.Expect(expected)
	for _, o := range several(p.generator, len(objects), len(objects), objects...) {
		cluster.Apply(o)
	}
	for _, held := range p.world.reserved {
		cluster.Reserve(held.pod, held.node)
	}
	return cluster
}

func (p *pair) note(format string, args ...any) {
	p.history = append(p.history, fmt.Sprintf(format, args...))
}

func (p *pair) apply(c change) {
	if c.deleted {
		p.note("delete %T %s", c.object, keyOf(c))
		p.cluster.Delete(c.object)
		p.world.delete(c.object)
	} else {
		p.note("apply %T %s", c.object, keyOf(c))
		p.hand(c.object)
		p.world.apply(c.object)
	}
}

// hand gives the engine every other running pod as an identity and a shape that says nothing true of it.
func (p *pair) hand(o object) {
	pod, ok := o.(*v1.Pod)
	if !ok || pod.Spec.NodeName == "" || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed || len(p.history)%2 == 0 {
		p.cluster.Apply(o)
		return
	}
	like := pod.DeepCopy()
	like.Name, like.UID, like.Spec.NodeName, like.Status.StartTime, like.DeletionTimestamp = "other", "other", "other", nil, nil
	wire, err := like.Marshal()
	if err != nil {
		p.t.Fatal(err)
	}
	p.cluster.Bind(memo.Get(p.shapes, string(wire), func() *v1.Pod { return like }), new(compact.IdentityOf(pod)))
}

// whole returns the twin's object for a pod that the engine hands back.
func (p *pair) whole(held *engine.Pod) *v1.Pod {
	pods := list[*v1.Pod](p.world)
	if i := slices.IndexFunc(pods, func(pod *v1.Pod) bool { return pod.Namespace == held.Namespace && pod.Name == held.Name }); i >= 0 {
		return pods[i]
	}
	return held.Pod // it is only assumed
}

// step does one random thing to both, and checks any answer.
func (p *pair) step() {
	if p.chance(0.5) {
		p.mutate()
		return
	}
	pod := p.newProbe(pick(p.generator, p.anyTemplate, p.anyTemplate, p.tellingTemplate)())
	if pending := slices.DeleteFunc(list[*v1.Pod](p.world), func(pod *v1.Pod) bool {
		return pod.Spec.NodeName != "" || p.world.reserved[keyOf(pod)].pod != nil
	}); len(pending) > 0 && p.chance(0.2) {
		pod = pick(p.generator, pending...)
	}
	p.compare(pod)
	if p.chance(0.6) {
		p.follow(pod, p.cluster.Decide(pod))
	}
}

func (p *pair) mutate() {
	switch roll := p.IntN(20); {
	case roll == 0:
		p.note("checkpoint")
		undo, saved := p.cluster.Checkpoint(), p.world.clone()
		p.undos = append(p.undos, func() { undo(); *p.world = *saved })
	case roll == 1 && len(p.undos) > 0:
		p.note("undo")
		p.undos[len(p.undos)-1]()
		p.undos = p.undos[:len(p.undos)-1]
	case roll < 6 && len(p.world.reserved) > 0:
		p.settle(p.world.reserved[pick(p.generator, slices.Sorted(maps.Keys(p.world.reserved))...)])
	default:
		c := p.change()
		switch c.object.(type) {
		case *v1.PersistentVolume, *v1.PersistentVolumeClaim:
			p.settleAll() // what becomes of a hold on an object that changes is not specified
		}
		p.apply(c)
	}
}

// tellingTemplate looks for an outcome that chance alone gives too seldom. One time in four, any will do.
func (p *pair) tellingTemplate() (template *v1.Pod) {
	wanted := pick(p.generator,
		func(*v1.Pod) bool { return true },
		func(pod *v1.Pod) bool { return p.cluster.Feasible(pod).Len() > 1 },
		func(pod *v1.Pod) bool { return len(p.cluster.Decide(pod).Victims) > 0 },
		func(pod *v1.Pod) bool {
			return p.cluster.Feasible(pod).Len() > 0 && len(claimNames(pod, true)) >= one(p.hasStorage())
		},
	)
	for range 30 {
		if template = p.anyTemplate(); wanted(template) {
			break
		}
	}
	return template
}

func (p *pair) newProbe(template *v1.Pod) *v1.Pod {
	pod := p.probe(template)
	for _, claim := range p.ephemeralClaims(pod) {
		p.apply(change{object: claim})
	}
	return pod
}

// follow acts on a decision as a scheduler would.
func (p *pair) follow(pod *v1.Pod, decision engine.Decision) {
	switch {
	case decision.Failure == nil:
		p.reserve(pod, decision.Node)
	case decision.Node != "":
		for _, victim := range decision.Victims {
			if dying := new(*p.whole(victim)); dying.Spec.NodeName != "" && p.chance(0.5) {
				p.terminate(dying)
				p.apply(change{object: dying})
			} else {
				p.apply(change{p.whole(victim), true})
			}
		}
		nominated := new(*pod)
		nominated.Status.NominatedNodeName = decision.Node
		p.apply(change{object: nominated})
	}
}

func (p *pair) reserve(pod *v1.Pod, node string) []binding {
	var want, got []binding
	if len(claimNames(pod, true)) > 0 {
		want, _ = p.world.newCycle(p.profiles.of(pod), pod).bind(get[*v1.Node](p.world, "", node))
	}
	for _, b := range p.cluster.Reserve(pod, node) {
		got = append(got, binding{keyOf(b.Claim), valueOr(b.Volume, v1.PersistentVolume{}).Name})
	}
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(func(a, b binding) bool { return a.Claim < b.Claim })); diff != "" {
		p.fail(pod, "bindings on "+node+" (-twin +engine)\n"+diff)
	}
	p.note("reserve %s on %s with %v", keyOf(pod), node, want)
	p.world.reserved[keyOf(pod)] = reservation{pod, node, want}
	return want
}

// settle ends a reservation in one of the ways that a scheduler can.
func (p *pair) settle(held reservation) {
	switch p.IntN(4) {
	case 0:
		p.apply(change{held.pod, true})
	case 1:
		// Whether a released pod is nominated again is the caller's to say.
		p.note("release %s", keyOf(held.pod))
		p.cluster.Release(held.pod)
		delete(p.world.reserved, keyOf(held.pod))
		if p.world.like(held.pod) != nil {
			p.apply(change{object: p.world.like(held.pod)})
		}
	default:
		p.apply(change{object: p.started(held.pod, held.node)})
		p.cluster.Release(held.pod) // too late to have any effect
	}
}

func (p *pair) settleAll() {
	for _, key := range slices.Sorted(maps.Keys(p.world.reserved)) {
		p.settle(p.world.reserved[key])
	}
}

// ask gathers all that the engine says about a pod. Decide goes first, so that it finds nothing freshly computed.
func ask(cluster *engine.Cluster, pod *v1.Pod) answer {
	decision := cluster.Decide(pod)
	a := answer{
		Node: decision.Node, Victims: keysOf(decision.Victims), Ties: cluster.Ties(pod).Names(), Feasible: cluster.Feasible(pod).Names(),
		Reasons: map[string][]string{}, Scores: map[string]map[string]int64{},
	}
	if failure := decision.Failure; failure != nil {
		a.Message = failure.Message()
		a.KeepNomination = failure.KeepNomination && failure.Ineligible != ""
	}
	for _, verdict := range cluster.Trace(pod) {
		if len(verdict.Reasons) > 0 {
			a.Reasons[verdict.Node] = slices.Sorted(slices.Values(verdict.Reasons))
		} else if len(a.Feasible) > 1 {
			a.Scores[verdict.Node] = map[string]int64{}
			maps.Copy(a.Scores[verdict.Node], verdict.Scores)
			maps.DeleteFunc(a.Scores[verdict.Node], func(_ string, score int64) bool { return score == 0 })
		}
	}
	if decision.Failure != nil && decision.Failure.Err != nil {
		a.Ties, a.Scores = nil, nil
	} else if decision.Node == pod.Status.NominatedNodeName {
		a.Scores = nil
	}
	return a
}

func difference(a, b answer) string {
	if fmt.Sprint(a) == fmt.Sprint(b) { // far quicker than cmp on thousands of nodes
		return ""
	}
	return cmp.Diff(a, b, cmpopts.EquateEmpty())
}

func (p *pair) compare(pod *v1.Pod) {
	want := p.world.newCycle(p.profiles.of(pod), pod).answer()
	if diff := difference(want, ask(p.cluster, pod)); diff != "" {
		stale := difference(want, ask(p.rebuilt(), pod)) == ""
		p.fail(pod, fmt.Sprintf("a new engine would be right: %t (-twin +engine)\n%s", stale, diff))
	}
	if p.cluster.Rejection(pod) != "" {
		return
	}

	left := p.cluster.Nodes()
	var toOne []engine.Cause
	one := pick(p.generator, append(left.Names(), "absent")...)
	for _, objection := range p.cluster.Objections(pod) {
		if left = left.AndNot(objection.Nodes); objection.Nodes.Has(one) {
			toOne = append(toOne, objection.Cause)
		}
	}
	if got := p.cluster.ObjectionsTo(pod, one); !sets.New(got...).Equal(sets.New(toOne...)) {
		p.fail(pod, fmt.Sprintf("ObjectionsTo %s are %v, want %v", one, got, toOne))
	}
	if !slices.Equal(left.Names(), want.Feasible) {
		p.fail(pod, fmt.Sprintf("Objections leave %v, want %v", left.Names(), want.Feasible))
	}
}

// checkBestOfTrace checks the search, which passes most nodes over, against the trace, which scores them all.
func (p *pair) checkBestOfTrace(pod *v1.Pod, decision engine.Decision) {
	if decision.Failure != nil && decision.Failure.Err != nil {
		return
	}
	best := slices.DeleteFunc(p.cluster.Trace(pod), func(v engine.NodeResult) bool { return len(v.Reasons) > 0 })
	if (len(best) == 0) != (decision.Failure != nil) {
		p.fail(pod, fmt.Sprintf("the trace has %d feasible nodes, yet Decide gave %+v", len(best), decision))
	}
	if len(best) == 0 {
		return
	}
	best = lowest(best, func(v engine.NodeResult) int64 { return -int64(one(v.Node == pod.Status.NominatedNodeName)) })
	best = lowest(best, func(v engine.NodeResult) int64 { return -total(v.Scores) })
	best = lowest(best, func(v engine.NodeResult) int64 { return int64(len(p.cluster.PodsOn(v.Node))) })
	if decision.Node != best[0].Node || best[0].Total != total(best[0].Scores) {
		p.fail(pod, fmt.Sprintf("Decide chose %s, but the best of the trace is %+v", decision.Node, best[0]))
	}
}

// fail ends the test, leaving files that show the case. `go test -artifacts` keeps them.
func (p *pair) fail(pod *v1.Pod, complaint string) {
	p.t.Helper()
	objects := p.world.everything()
	for _, held := range p.world.reserved {
		placed := new(*held.pod)
		placed.Spec.NodeName = held.node
		objects = append(objects, placed)
	}
	config, _ := yaml.Marshal(p.profiles.config())
	for name, content := range map[string]string{
		"cluster.yaml": manifests(objects...), "pod.yaml": manifests(pod), "config.yaml": string(config), "history.txt": strings.Join(p.history, "\n"),
	} {
		if err := os.WriteFile(filepath.Join(p.t.ArtifactDir(), name), []byte(content), 0o644); err != nil {
			p.t.Error(err)
		}
	}
	p.t.Fatalf("pod %s of %s: %s", keyOf(pod), pod.Spec.SchedulerName, complaint)
}

func manifests(objects ...object) string {
	var documents []string
	for _, o := range objects {
		kinds, _, _ := scheme.Scheme.ObjectKinds(o)
		typed := o.DeepCopyObject()
		typed.GetObjectKind().SetGroupVersionKind(kinds[0])
		document, _ := yaml.Marshal(typed)
		documents = append(documents, string(document))
	}
	return strings.Join(documents, "---\n")
}
