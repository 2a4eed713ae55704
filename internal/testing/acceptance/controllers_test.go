package acceptance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const changesPerHistory = 6

// TestChangesEndAsPredicted plans each change of a seeded history, then applies it with kubectl and lets the
// real controllers and scheduler carry it out. BERTH_HISTORIES sets how many histories.
func TestChangesEndAsPredicted(t *testing.T) {
	c := startWorking(t)
	seen := map[string]int{}
	for seed := range uint64(fixture.Count(t, "BERTH_HISTORIES", 4)) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			au := &author{Rand: rand.New(rand.NewPCG(seed, 0))}
			kubetest.Must(t, c.Wipe(t.Context()))
			kubetest.Must(t, c.Load(t.Context(), au.nodes()...))
			for range changesPerHistory {
				a, action := au.next()
				seen[action]++
				if end := checkChange(t, c, a, action); end.Stuck {
					seen["(stuck)"]++
				}
			}
		})
	}
	t.Log("changes:", seen)
}

// The newest binaries that can be had hold a later rule for StatefulSets behind a gate.
func TestStatefulSetsEndAsPredictedWithMaxUnavailable(t *testing.T) {
	const gate = "MaxUnavailableStatefulSet"
	c := startWorking(t, "--feature-gates="+gate+"=true")
	for _, parallel := range []bool{false, true} {
		for _, most := range []string{"2", "70%"} {
			au := &author{Rand: rand.New(rand.NewPCG(0, 0))}
			kubetest.Must(t, c.Wipe(t.Context()))
			kubetest.Must(t, c.Load(t.Context(), au.nodes()...))
			a := &app{kind: "StatefulSet", name: "db", replicas: 5, parallel: parallel, mostDown: new(intstr.Parse(most))}
			a.spec.Containers = []v1.Container{{Name: "main"}}
			checkChange(t, c, a, "create", gate)
			a.version, a.spec.NodeSelector = 1, map[string]string{"pool": "none"}
			if end := checkChange(t, c, a, "rollout", gate); !end.Stuck {
				t.Errorf("a rollout to no node ended as %+v", end)
			}
		}
	}
}

// startWorking starts a cluster whose workloads run. The API server and the controllers get the flags.
func startWorking(t *testing.T, flags ...string) *kubetest.Cluster {
	c := kubetest.New(t, flags...)
	// kube-scheduler misses some changes that would help a pod. It looks for such pods every 30 seconds,
	// but by default retries only those that have waited five minutes.
	_, err := c.StartScheduler(t.Context(), nil, "--pod-max-in-unschedulable-pods-duration=1s")
	kubetest.Must(t, err)
	_, err = c.StartControllers(t.Context(), kubetest.ControllerOptions{Controllers: []string{"deployment", "replicaset", "statefulset", "daemonset"}, Args: flags})
	kubetest.Must(t, err)
	_, err = c.StartKubelet(t.Context(), kubetest.KubeletOptions{})
	kubetest.Must(t, err)
	return c
}

// An ending is an outcome with the number of the workload's pods on each node.
type ending struct {
	outcome
	nodes map[string]int
}

func checkChange(t *testing.T, c *kubetest.Cluster, a *app, action string, gates ...string) (end ending) {
	text, err := yaml.Marshal(a.manifest())
	kubetest.Must(t, err)
	manifest, snapshot := save(t, text), berthSnapshot(t, c)
	args, settings := []string{"--kubeconfig", c.Kubeconfig, "-f", manifest, "--replays", "200"}, sim.Settings{Gates: release.Gates{}}
	for _, gate := range gates {
		args, settings.Gates[gate] = append(args, "--feature-gates="+gate+"=true"), true
	}
	r, _ := berthPlan(t, args...)
	if len(r.Workloads) != 1 || r.Workloads[0].Workload != a.String() {
		t.Fatalf("planned %+v for %s", r.Workloads, a)
	}
	outcomes, endings := r.Workloads[0].Outcomes, replay(t, snapshot, manifest, settings)

	old := map[types.UID]bool{}
	for _, pod := range listPods(t, c) {
		old[pod.UID] = true
	}
	_, err = c.Kubectl(t.Context(), "apply", "--validate=false", "-f", manifest)
	kubetest.Must(t, err)

	// Nothing announces that a cluster has come to rest. A short stillness will do
	// where berth is right, but only a long one may count against it.
	for _, stillness := range []time.Duration{0, 35 * time.Second} {
		end = observe(a, action, old, awaitRest(t, c, a, stillness))
		if slices.Contains(outcomes, end.outcome) && endings[fmt.Sprintf("%+v", end)] {
			return end
		}
	}
	for name, path := range map[string]string{"manifest.yaml": manifest, "before.yaml": snapshot, "after.yaml": berthSnapshot(t, c)} {
		kubetest.Must(t, os.Rename(path, t.ArtifactDir()+"/"+name))
	}
	t.Fatalf("the %s of %s ended as %+v\nberth predicted %+v\nand in detail %v", action, a, end, outcomes, slices.Sorted(maps.Keys(endings)))
	return end
}

// replay returns the endings of many seeded replays, which the binary only sums up.
func replay(t *testing.T, snapshotPath, manifestPath string, settings sim.Settings) map[string]bool {
	snapshot, err := source.ReadSnapshot(t.Context(), source.Files{Paths: []string{snapshotPath}})
	kubetest.Must(t, err)
	manifests, err := source.ReadManifests(t.Context(), source.Files{Paths: []string{manifestPath}})
	kubetest.Must(t, err)
	world, err := sim.Load(snapshot, settings)
	kubetest.Must(t, err)
	endings := map[string]bool{}
	for seed := range uint64(1000) {
		undo := world.Checkpoint()
		world.Shuffle(seed + 1)
		result, err := forecast.Make(world, manifests, forecast.Options{Replays: new(0)})
		undo()
		kubetest.Must(t, err)
		w := result.Workloads[0]
		endings[fmt.Sprintf("%+v", ending{outcome{w.Placed, w.Pending, w.Stuck}, w.Nodes})] = true
	}
	return endings
}

func observe(a *app, action string, old map[types.UID]bool, pods []v1.Pod) ending {
	end := ending{nodes: map[string]int{}}
	waiting, outdated := false, false
	for _, pod := range pods {
		if pod.Labels["app"] != a.name {
			continue
		}
		placed := pod.Spec.NodeName != ""
		waiting, outdated = waiting || !placed, outdated || pod.Spec.Containers[0].Image != a.image()
		if placed {
			end.nodes[pod.Spec.NodeName]++
		}
		switch {
		case old[pod.UID]:
		case placed:
			end.Placed++
		default:
			end.Pending++
		}
	}
	end.Stuck = outdated || action == "rollout" && waiting
	return end
}

func listPods(t *testing.T, c *kubetest.Cluster) []v1.Pod {
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
	kubetest.Must(t, err)
	return pods.Items
}

// awaitRest returns the pods once the controller has seen the change, and each pod has been Ready or
// unschedulable for some time. That time is longer while pods wait, as the scheduler backs off between tries.
func awaitRest(t *testing.T, c *kubetest.Cluster, a *app, stillness time.Duration) (pods []v1.Pod) {
	var last string
	var since time.Time
	kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error {
		state, err := controllerState(ctx, c, a)
		if err != nil {
			return err
		}
		needed := max(stillness, 300*time.Millisecond)
		pods = listPods(t, c)
		for _, pod := range pods {
			refused := slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Reason == v1.PodReasonUnschedulable })
			if pod.DeletionTimestamp != nil || !refused && !kubetest.IsReady(&pod) {
				return fmt.Errorf("pod %s is on its way", pod.Name)
			}
			if refused || pod.Labels["app"] == a.name && pod.Spec.Containers[0].Image != a.image() {
				needed = max(needed, 1500*time.Millisecond)
			}
			state += " " + pod.ResourceVersion
		}
		if state != last {
			last, since = state, time.Now()
		}
		if time.Since(since) < needed {
			return errors.New("pods are still changing")
		}
		return nil
	}))
	return pods
}

// controllerState changes whenever the workload's status does. It fails until that describes the latest spec.
func controllerState(ctx context.Context, c *kubetest.Cluster, a *app) (string, error) {
	body, err := c.Client.AppsV1().RESTClient().Get().Namespace(metav1.NamespaceDefault).Resource(a.kind+"s").Name(a.name).
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var object struct {
		Metadata metav1.ObjectMeta
		Status   struct{ ObservedGeneration int64 }
	}
	if err := yaml.Unmarshal(body, &object); err != nil {
		return "", err
	}
	if object.Status.ObservedGeneration < object.Metadata.Generation {
		return "", fmt.Errorf("the controller has not seen the change to %s", a)
	}
	return object.Metadata.ResourceVersion, nil
}
