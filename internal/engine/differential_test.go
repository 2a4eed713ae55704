package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const (
	decisionsPerCluster  = 50
	clustersPerScheduler = 10
)

// TestEngineEqualsKubeScheduler puts the same pods to the engine and to the real kube-scheduler while a
// random cluster changes under both. BERTH_DECISIONS sets how many.
func TestEngineEqualsKubeScheduler(t *testing.T) { differ(t, 400, nil) }

// Some of what later releases do is in the newest binaries that can be had, behind gates.
func TestEngineEqualsKubeSchedulerWithLaterGates(t *testing.T) {
	differ(t, 100, release.Gates{"StorageCapacityScoring": true})
}

func gateFlags(gates release.Gates) (flags []string) {
	for name, on := range gates {
		flags = append(flags, fmt.Sprint("--feature-gates=", name, "=", on))
	}
	return slices.Clip(flags)
}

func differ(t *testing.T, decisions int, gates release.Gates) {
	flags := gateFlags(gates)
	// Without these, pods can state their own priority and overhead, and storage can be deleted at will.
	c := kubetest.New(t, append(flags, "--disable-admission-plugins=Priority,RuntimeClass,StorageObjectInUseProtection")...)
	r, _ := c.Release(t).Under(gates)
	clusters := (fixture.Count(t, "BERTH_DECISIONS", decisions) + decisionsPerCluster - 1) / decisionsPerCluster
	outcomes := map[string]int{}
	for first := 0; first < clusters; first += clustersPerScheduler {
		t.Run(fmt.Sprint("profiles=", first), func(t *testing.T) {
			ps := generateProfiles(uint64(first), 6)
			scheduler := startOracle(t, c, ps, flags...)
			for seed := first; seed < min(first+clustersPerScheduler, clusters); seed++ {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					size := newDice(uint64(seed))
					nodes := size.between(2, 10)
					d := duel{emptyPair(t, uint64(seed), r, ps, nodes), c, scheduler, outcomes}
					if d.portable = true; r.Has(release.StorageCapacityScoring) {
						d.rates["claims"] = 0.8
					}
					d.run(nodes, size.between(1, 4))
				})
			}
		})
	}
	t.Log("outcomes:", outcomes)
}

// A duel is a pair that is fed from a real API server, which kube-scheduler watches too.
type duel struct {
	*pair
	real      *kubetest.Cluster
	scheduler *oracle
	outcomes  map[string]int
}

func (d duel) must(err error) {
	d.t.Helper()
	kubetest.Must(d.t, err)
}

func (d duel) run(nodes, podsPerNode int) {
	d.must(d.real.Wipe(d.t.Context()))
	d.populate(nodes, podsPerNode, func(o object) { d.commit(change{object: o}) })
	for range decisionsPerCluster {
		for d.chance(0.45) {
			d.commit(d.change())
		}
		draft := d.probe(d.tellingTemplate())
		for d.isMiscounted(draft) {
			draft = d.probe(d.template())
		}
		d.decide(draft)
	}
}

// isMiscounted reports whether kube-scheduler's preemption would lose count of who holds a pod's ReadWriteOncePod
// claims. It takes any one holder for the last, and a claim of that name in another namespace for this one.
func (d duel) isMiscounted(pod *v1.Pod) bool {
	return slices.ContainsFunc(d.world.newCycle(d.profiles.of(pod), pod).storage.exclusive, func(claim string) bool {
		holders := slices.DeleteFunc(list[*v1.Pod](d.world), func(other *v1.Pod) bool { return !slices.Contains(claimNames(other, false), claim) })
		return len(holders) > 1 || len(holders) == 1 && holders[0].Namespace != pod.Namespace
	})
}

func (d duel) decide(draft *v1.Pod) {
	pod, real, complaint := d.compareOnce(draft, d.ephemeralClaims(draft))

	// The scheduler hears of each kind of object separately, so it can see a pod before the change that
	// preceded it. A real disagreement is still there once it has caught up.
	for pause := 50 * time.Millisecond; complaint != ""; pause *= 4 {
		if pause > 5*time.Second {
			d.fail(pod, complaint)
		}
		d.outcomes["(asked again)"]++
		time.Sleep(pause)
		d.refreshImageCounts()
		again := new(*draft)
		again.Name = fmt.Sprint(draft.Name, "-", pause)
		claims := d.generatedClaims(draft)
		for _, claim := range claims {
			claim.Name = again.Name + strings.TrimPrefix(claim.Name, draft.Name)
		}
		pod, real, complaint = d.compareOnce(again, claims)
	}

	switch {
	case real.Message == "":
		d.outcomes["placed"]++
	case real.Node != "":
		d.outcomes["preempting"]++
	default:
		d.outcomes["unschedulable"]++
	}
	if d.chance(0.7) {
		d.carryOut(draft, pod)
	}
}

// compareOnce returns the pod as the API server admitted it, kube-scheduler's answer, and what is wrong with the engine's.
func (d duel) compareOnce(draft *v1.Pod, claims []*v1.PersistentVolumeClaim) (pod *v1.Pod, real attempt, complaint string) {
	real, err := d.scheduler.ask(d.t.Context(), draft, func() { pod = d.submit(draft, claims) })
	d.must(err)
	d.remove(pod)

	twin := d.world.newCycle(d.profiles.of(pod), pod)
	ours := ask(d.cluster, pod)
	if diff := difference(twin.answer(), ours); diff != "" {
		d.fail(pod, fmt.Sprintf("(-twin +engine)\n%s\nkube-scheduler: %+v", diff, real))
	}

	if twin.byChance {
		d.outcomes["(left to chance)"]++
		return pod, real, ""
	}

	for _, scores := range real.Scores {
		if scores["VolumeBinding"] > 0 {
			d.outcomes["(scoring volumes)"]++
			break
		}
	}

	// Bring the engine's answer down to what kube-scheduler shows of its own.
	shown := answer{Node: ours.Node, Message: ours.Message, Victims: ours.Victims, Scores: ours.Scores, KeepNomination: real.KeepNomination}
	if slices.Contains(ours.Ties, real.Node) {
		shown.Node = real.Node
	} else if victims, ok := twin.equals[real.Node]; ok {
		shown.Node, shown.Victims = real.Node, victims
	}
	shown.Victims = slices.Sorted(slices.Values(shown.Victims))
	switch {
	case len(ours.Feasible) > 0 && ours.Node == "":
		shown.Node = real.Node // an error, which leaves a nomination as it was
	case !real.judgedPreemption:
		shown.Message, _, _ = strings.Cut(shown.Message, " preemption: ")
	case pod.Status.NominatedNodeName != "" && strings.Contains(ours.Message, "preemption: "):
		shown.KeepNomination = ours.KeepNomination
	case !twin.profile.runs("DefaultPreemption") && ours.Node == "":
		shown.Node = real.Node // a nomination that nothing cleared
	}
	if diff := difference(real.answer, shown); diff != "" {
		return pod, real, "(-kube-scheduler +engine)\n" + diff
	}

	if real.firstBinding != nil {
		bindings := d.reserve(pod, real.Node)
		d.cluster.Release(pod)
		delete(d.world.reserved, keyOf(pod))
		if !slices.Contains(bindings, *real.firstBinding) {
			return pod, real, fmt.Sprintf("on %s kube-scheduler binds %v, and the engine %v", real.Node, *real.firstBinding, bindings)
		}
		d.outcomes["(binding volumes)"]++
	}
	return pod, real, ""
}

// submit puts a pod before the scheduler. One that needs a status or claims first waits behind a gate.
func (d duel) submit(draft *v1.Pod, claims []*v1.PersistentVolumeClaim) *v1.Pod {
	ctx, pods := d.t.Context(), d.real.Client.CoreV1().Pods(draft.Namespace)
	if draft.Status.NominatedNodeName == "" && len(claims) == 0 {
		pod, err := pods.Create(ctx, draft, metav1.CreateOptions{})
		d.must(err)
		return pod
	}
	d.must(d.real.Load(ctx, gated(draft)))
	pod := d.fetch(draft).(*v1.Pod)
	for _, claim := range claims {
		if len(claim.OwnerReferences) > 0 {
			claim.OwnerReferences = ownedBy(pod)
		}
		d.commit(change{object: claim})
	}
	d.patch(draft, "/spec/schedulingGates", nil)
	return pod
}

// gated returns a pod that the scheduler will not try to place, although it heeds its nomination.
func gated(pod *v1.Pod) *v1.Pod {
	pod = new(*pod)
	pod.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/hold"}}
	return pod
}

// carryOut acts on the engine's decision, so that the sequence does not hang on kube-scheduler's coin tosses.
func (d duel) carryOut(draft, admitted *v1.Pod) {
	decision := d.cluster.Decide(admitted)
	switch {
	case decision.Failure == nil:
		if d.holdsPortsTwice(draft, decision.Node) {
			return
		}
		for _, b := range d.cluster.Reserve(admitted, decision.Node) {
			claim := b.Claim.DeepCopy()
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, selectedNode, decision.Node)
			if b.Volume != nil {
				volume := b.Volume.DeepCopy()
				volume.Spec.ClaimRef, volume.Status.Phase = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}, v1.VolumeBound
				claim.Spec.VolumeName, claim.Annotations = volume.Name, map[string]string{bindCompleted: "yes"}
				d.commit(change{object: volume})
			}
			d.commit(change{object: claim})
		}
		d.cluster.Release(admitted)
		d.commit(change{object: d.started(draft, decision.Node)})
	case decision.Node != "":
		for _, victim := range decision.Victims {
			dying := new(*d.whole(victim))
			d.terminate(dying)
			d.commit(change{dying, d.chance(0.5)})
		}
		nominated := new(*draft)
		nominated.Status.NominatedNodeName = decision.Node
		d.commit(change{object: nominated})
	}
}

// commit makes a change on the API server, and then gives the pair the object as it was stored.
func (d duel) commit(c change) {
	old := d.world.like(c.object)
	if c.deleted {
		d.remove(c.object)
		d.apply(c)
	} else {
		d.put(old, c.object)
		d.apply(change{object: d.fetch(c.object)})
	}
	if stored, ok := d.world.like(c.object).(*v1.Pod); ok {
		// One pod with a claim that is not its own makes kube-scheduler fail for every newcomer with a volume.
		for _, claim := range d.generatedClaims(stored) {
			claim.OwnerReferences = ownedBy(stored)
			d.commit(change{object: claim})
		}
	}
	if asking := len(d.templates) > 0; asking && !reflect.DeepEqual(imagesOf(old), imagesOf(d.world.like(c.object))) {
		d.refreshImageCounts()
	}
}

func imagesOf(o object) []v1.ContainerImage {
	if node, ok := o.(*v1.Node); ok {
		return node.Status.Images
	}
	return nil
}

// generatedClaims returns copies of the claims that exist for a pod's ephemeral volumes.
func (d duel) generatedClaims(pod *v1.Pod) (claims []*v1.PersistentVolumeClaim) {
	for _, volume := range pod.Spec.Volumes {
		if claim := get[*v1.PersistentVolumeClaim](d.world, pod.Namespace, pod.Name+"-"+volume.Name); claim != nil {
			claims = append(claims, claim.DeepCopy())
		}
	}
	return claims
}

// put updates nodes, namespaces and pods in place. Other objects are mostly immutable, so it replaces them.
func (d duel) put(old, o object) {
	pod, isPod := o.(*v1.Pod)
	switch node, isNode := o.(*v1.Node); {
	case old == nil:
	case isNode:
		d.patch(o, "/metadata/labels", node.Labels)
		d.patch(o, "/spec", node.Spec)
		d.patch(o, "/status", node.Status, "status")
		return
	case reflect.TypeOf(o) == reflect.TypeFor[*v1.Namespace]():
		d.patch(o, "/metadata/labels", o.GetLabels())
		return
	case isPod && old.GetUID() == pod.UID:
		if !maps.Equal(old.GetLabels(), pod.Labels) {
			d.patch(o, "/metadata/labels", pod.Labels)
		}
		d.patch(o, "/status", pod.Status, "status")
		if pod.DeletionTimestamp != nil && old.GetDeletionTimestamp() == nil {
			d.must(d.resource(o).Delete(d.t.Context(), pod.Name, metav1.DeleteOptions{}))
		}
		return
	default:
		d.remove(old)
	}
	if isPod && pod.Spec.NodeName == "" {
		o = gated(pod)
	}
	d.must(d.real.Load(d.t.Context(), o))
}

// refreshImageCounts touches every node, as kube-scheduler recounts an image's holders only for nodes that change.
func (d duel) refreshImageCounts() {
	for _, node := range list[*v1.Node](d.world) {
		if len(node.Status.Images) > 0 {
			d.patch(node, "/metadata/annotations", map[string]string{"touched": time.Now().String()})
		}
	}
}

func (d duel) resource(o object) dynamic.ResourceInterface {
	kinds, _, err := scheme.Scheme.ObjectKinds(o)
	d.must(err)
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	return d.real.Dynamic.Resource(resource).Namespace(o.GetNamespace())
}

func (d duel) fetch(o object) object {
	stored, err := d.resource(o).Get(d.t.Context(), o.GetName(), metav1.GetOptions{})
	d.must(err)
	typed := reflect.New(reflect.TypeOf(o).Elem()).Interface().(object)
	d.must(runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, typed))
	typed.SetManagedFields(nil)
	return typed
}

func (d duel) patch(o object, path string, value any, subresource ...string) {
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": path, "value": value}})
	d.must(err)
	_, err = d.resource(o).Patch(d.t.Context(), o.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{}, subresource...)
	d.must(err)
}

func (d duel) remove(o object) {
	if len(o.GetFinalizers()) > 0 {
		d.patch(o, "/metadata/finalizers", nil) // it was waiting only for these
		return
	}
	d.must(d.resource(o).Delete(d.t.Context(), o.GetName(), metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}
