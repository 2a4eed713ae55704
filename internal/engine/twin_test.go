package engine_test

// The twin is a slow scheduler that shares no code with the engine. It keeps plain objects, and for
// each pod recounts everything and asks every rule about every node, as kube-scheduler does.

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-scheduler/berth/internal/release"
)

type object interface {
	runtime.Object
	metav1.Object
}

func keyOf(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }

// A world is the twin's whole state.
type world struct {
	release  release.Release
	objects  map[reflect.Type]map[string]object
	reserved map[string]reservation // by pod
}

type reservation struct {
	pod      *v1.Pod
	node     string
	bindings []binding
}

func newWorld(r release.Release) *world {
	return &world{r, map[reflect.Type]map[string]object{}, map[string]reservation{}}
}

func (w *world) has(f release.Feature) bool { return w.release.Has(f) }

func (w *world) clone() *world {
	clone := &world{w.release, maps.Clone(w.objects), maps.Clone(w.reserved)}
	for kind, objects := range clone.objects {
		clone.objects[kind] = maps.Clone(objects)
	}
	return clone
}

func (w *world) apply(o object) {
	kind := reflect.TypeOf(o)
	if w.objects[kind] == nil {
		w.objects[kind] = map[string]object{}
	}
	w.objects[kind][keyOf(o)] = o
	if pod, ok := o.(*v1.Pod); ok {
		if held, ok := w.reserved[keyOf(pod)]; ok && pod.Spec.NodeName == "" && held.pod.UID == pod.UID {
			w.reserved[keyOf(pod)] = reservation{pod, held.node, held.bindings}
		} else {
			delete(w.reserved, keyOf(pod))
		}
	}
}

func (w *world) delete(o object) {
	delete(w.objects[reflect.TypeOf(o)], keyOf(o))
	if _, ok := o.(*v1.Pod); ok {
		delete(w.reserved, keyOf(o))
	}
}

// everything returns all objects in a fixed order.
func (w *world) everything() []object {
	var objects []object
	for _, kind := range slices.SortedFunc(maps.Keys(w.objects), func(a, b reflect.Type) int { return cmp.Compare(a.String(), b.String()) }) {
		for _, key := range slices.Sorted(maps.Keys(w.objects[kind])) {
			objects = append(objects, w.objects[kind][key])
		}
	}
	return objects
}

// like returns the object of the same kind and name, or nil.
func (w *world) like(o object) object { return w.objects[reflect.TypeOf(o)][keyOf(o)] }

// get returns nil if there is no such object.
func get[T object](w *world, namespace, name string) T {
	found, _ := w.objects[reflect.TypeFor[T]()][namespace+"/"+name].(T)
	return found
}

func list[T object](w *world) []T {
	objects := w.objects[reflect.TypeFor[T]()]
	sorted := make([]T, 0, len(objects))
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		sorted = append(sorted, objects[key].(T))
	}
	return sorted
}

// A host is a node with the pods that occupy it and those that are nominated to it.
type host struct {
	*v1.Node
	pods, nominated []*v1.Pod
}

func (w *world) hosts() []*host {
	var hosts []*host
	byName := map[string]*host{}
	for _, node := range list[*v1.Node](w) {
		byName[node.Name] = &host{Node: node}
		hosts = append(hosts, byName[node.Name])
	}
	for key, o := range w.objects[reflect.TypeFor[*v1.Pod]()] {
		pod := o.(*v1.Pod)
		if _, held := w.reserved[key]; held || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed {
			continue
		}
		if h := byName[pod.Spec.NodeName]; h != nil {
			h.pods = append(h.pods, pod)
		} else if h := byName[pod.Status.NominatedNodeName]; h != nil && pod.Spec.NodeName == "" {
			h.nominated = append(h.nominated, pod)
		}
	}
	for _, held := range w.reserved {
		if h := byName[held.node]; h != nil {
			h.pods = append(h.pods, held.pod)
		}
	}
	return hosts
}

// An answer is all that a scheduler can say about one pod. The twin, the engine and kube-scheduler each fill one in.
type answer struct {
	Node           string
	Victims        []string
	Message        string
	KeepNomination bool
	Feasible, Ties []string
	Reasons        map[string][]string         // by node; sorted
	Scores         map[string]map[string]int64 // by node and plugin; without zeros, and only if there was a choice
}

// A cycle is the scheduling of one pod.
type cycle struct {
	*world
	profile *twinProfile
	pod     *v1.Pod
	hosts   []*host

	wants    amounts
	spread   []spreadTable
	affinity affinityTables
	storage  storageState

	// equals holds the victims on each node that preemption could have chosen just as well.
	equals map[string][]string
	// byChance is set if a score hangs on the order in which kube-scheduler happens to list objects.
	byChance bool
}

func (w *world) newCycle(p *twinProfile, pod *v1.Pod) *cycle {
	c := &cycle{world: w, profile: p, pod: pod, hosts: w.hosts(), wants: w.requests(pod, requestRules{podLevel: true})}
	c.countSpread()
	c.countAffinity()
	c.readStorage()
	return c
}

// A status is why a node was refused. The zero status accepts it.
type status struct {
	reasons []string
	curable bool // evicting pods might help
	plugin  string
}

func curable(reason string) status   { return status{[]string{reason}, true, ""} }
func incurable(reason string) status { return status{[]string{reason}, false, ""} }
func (s status) ok() bool            { return len(s.reasons) == 0 }

func (c *cycle) answer() answer {
	a := answer{Reasons: map[string][]string{}, Scores: map[string]map[string]int64{}}
	if len(c.hosts) == 0 {
		a.Message = "no nodes available to schedule pods"
		return a
	}

	named, narrowed := c.namedNodes()
	rejection := c.storageRejection()
	if narrowed && len(named) == 0 {
		rejection = "pod affinity terms conflict"
	}
	statuses := map[string]status{}
	var feasible []*host
	for _, h := range c.hosts {
		switch {
		case rejection != "":
			statuses[h.Name] = incurable(rejection)
		case narrowed && !named[h.Name] && h.Name != c.pod.Status.NominatedNodeName:
			statuses[h.Name] = incurable(unnamed)
		default:
			statuses[h.Name] = c.filter(h, nil)
		}
		if s := statuses[h.Name]; s.ok() {
			feasible, a.Feasible = append(feasible, h), append(a.Feasible, h.Name)
		} else {
			a.Reasons[h.Name] = slices.Sorted(slices.Values(s.reasons))
		}
	}

	if _, err := nodeaffinity.NewPreferredSchedulingTerms(nodeAffinityOf(c.pod).PreferredDuringSchedulingIgnoredDuringExecution); err != nil &&
		len(feasible) > 1 && c.profile.runs("NodeAffinity") && !slices.Contains(a.Feasible, c.pod.Status.NominatedNodeName) {
		a.Message = `running PreScore plugin "NodeAffinity": ` + err.Error()
		return a
	}
	if len(feasible) > 0 {
		c.choose(feasible, &a)
		return a
	}
	a.Message = c.unavailable(cmp.Or(rejection, c.histogram(statuses)))
	if c.profile.runs("DefaultPreemption") {
		c.preempt(statuses, &a)
	}
	return a
}

func (c *cycle) choose(feasible []*host, a *answer) {
	best := feasible
	if len(feasible) > 1 {
		a.Scores = c.score(feasible)
		best = lowest(feasible, func(h *host) int64 { return -total(a.Scores[h.Name]) })
	}
	for _, h := range best {
		a.Ties = append(a.Ties, h.Name)
	}
	a.Node = lowest(best, func(h *host) int64 { return int64(len(h.pods)) })[0].Name
	if nominated := c.pod.Status.NominatedNodeName; slices.Contains(a.Feasible, nominated) {
		a.Node, a.Ties, a.Scores = nominated, []string{nominated}, nil
	}
}

func total(scores map[string]int64) (sum int64) {
	for _, score := range scores {
		sum += score
	}
	return sum
}

// lowest returns the items of the smallest measure, in their order.
func lowest[T any](items []T, measure func(T) int64) (best []T) {
	var least int64
	for _, item := range items {
		if m := measure(item); best == nil || m < least {
			best, least = []T{item}, m
		} else if m == least {
			best = append(best, item)
		}
	}
	return best
}

func (c *cycle) unavailable(body string) string {
	if body != "" {
		body = " " + body + "."
	}
	return fmt.Sprintf("0/%d nodes are available:%s", len(c.hosts), body)
}

const unnamed = "node(s) didn't satisfy plugin(s) [NodeAffinity]"

func (c *cycle) histogram(statuses map[string]status) string {
	counts := map[string]int{}
	for _, s := range statuses {
		for _, reason := range s.reasons {
			counts[reason]++
		}
	}
	if !c.has(release.UnnamedNodesCounted) {
		delete(counts, unnamed)
	}
	if other := statuses[c.pod.Status.NominatedNodeName].plugin; counts[unnamed] > 0 && other != "" && other != "NodeAffinity" {
		counts[fmt.Sprint("node(s) didn't satisfy plugin(s) ", slices.Sorted(slices.Values([]string{"NodeAffinity", other})))] = counts[unnamed]
		delete(counts, unnamed)
	}
	var parts []string
	for reason, count := range counts {
		parts = append(parts, fmt.Sprint(count, " ", reason))
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

// namedNodes returns the only nodes worth trying, if every required term names its nodes.
func (c *cycle) namedNodes() (names map[string]bool, narrowed bool) {
	required := nodeAffinityOf(c.pod).RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || !c.profile.runs("NodeAffinity") {
		return nil, false
	}
	names = map[string]bool{}
	for _, term := range required.NodeSelectorTerms {
		var common []string
		seen := false
		for _, field := range term.MatchFields {
			if field.Operator == v1.NodeSelectorOpIn {
				common = slices.DeleteFunc(slices.Clone(field.Values), func(name string) bool { return seen && !slices.Contains(common, name) })
				seen = true
			}
		}
		if !seen {
			return nil, false
		}
		for _, name := range common {
			names[name] = true
		}
	}
	return names, true
}

func priorityOf(pod *v1.Pod) int64 { return int64(valueOr(pod.Spec.Priority, 0)) }

func valueOr[T any](pointer *T, fallback T) T {
	if pointer == nil {
		return fallback
	}
	return *pointer
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func satisfies(labels map[string]string, key, operator string, values []string) bool {
	value, present := labels[key]
	switch operator {
	case "In":
		return present && slices.Contains(values, value)
	case "NotIn":
		return !present || !slices.Contains(values, value)
	case "Exists":
		return present
	case "DoesNotExist":
		return !present
	}
	have, err := strconv.ParseInt(value, 10, 64)
	bound, boundErr := strconv.ParseInt(values[0], 10, 64)
	return err == nil && boundErr == nil && (operator == "Gt" && have > bound || operator == "Lt" && have < bound)
}

func hasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if have, ok := labels[key]; !ok || have != value {
			return false
		}
	}
	return true
}

func selects(selector *metav1.LabelSelector, labels map[string]string) bool {
	return selector != nil && hasLabels(labels, selector.MatchLabels) && every(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return satisfies(labels, r.Key, string(r.Operator), r.Values)
	})
}

func selectsAll(selector *metav1.LabelSelector) bool {
	return selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0
}
