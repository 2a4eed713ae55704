package kubetest

import (
	"context"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
)

// KubeletOptions chooses what the stand-in kubelet does.
type KubeletOptions struct {
	// Heartbeats keeps every node Ready and renews its lease each second.
	Heartbeats bool
	// Ignore, if set, picks pods to leave as they are: never Ready, or terminating for good.
	Ignore func(*v1.Pod) bool
}

// A Kubelet stands in for the kubelets of all nodes. It marks bound pods Running and Ready,
// and finishes the deletion of terminating ones. It admits every pod and runs nothing.
type Kubelet struct {
	*standIn
	client  kubernetes.Interface
	options KubeletOptions
	dead    sync.Map // node names
}

// StartKubelet starts the stand-in kubelet.
func (c *Cluster) StartKubelet(ctx context.Context, options KubeletOptions) (*Kubelet, error) {
	k := &Kubelet{standIn: c.newStandIn(), client: c.Client, options: options}
	if options.Heartbeats {
		k.loops.Go(func() { wait.UntilWithContext(k.ctx, k.beat, time.Second) })
	}
	bound := coreinformers.NewFilteredPodInformer(c.Client, metav1.NamespaceAll, 0, nil,
		func(list *metav1.ListOptions) { list.FieldSelector = "spec.nodeName!=" })
	return k, reconcile(ctx, k.standIn, bound, k.syncPod)
}

// Kill lets a node die: its heartbeats stop, and its pods neither start nor finish terminating.
func (k *Kubelet) Kill(node string) { k.dead.Store(node, true) }

func (k *Kubelet) isDead(node string) bool {
	_, dead := k.dead.Load(node)
	return dead
}

// IsReady reports whether a pod's Ready condition is true.
func IsReady(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.PodReady && c.Status == v1.ConditionTrue
	})
}

func (k *Kubelet) syncPod(ctx context.Context, pod *v1.Pod) error {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	switch {
	case k.isDead(pod.Spec.NodeName), k.options.Ignore != nil && k.options.Ignore(pod):
		return nil
	case pod.DeletionTimestamp != nil:
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
		})
	case pod.Status.Phase == v1.PodSucceeded, pod.Status.Phase == v1.PodFailed, IsReady(pod):
		return nil
	}

	pod, now := pod.DeepCopy(), metav1.Now()
	pod.Status.Phase = v1.PodRunning
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = &now
	}
	for _, kind := range []v1.PodConditionType{v1.PodInitialized, v1.ContainersReady, v1.PodReady} {
		others := slices.DeleteFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == kind })
		pod.Status.Conditions = append(others, v1.PodCondition{Type: kind, Status: v1.ConditionTrue, LastTransitionTime: now})
	}
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// beat ignores errors, as the next beat tries again.
func (k *Kubelet) beat(ctx context.Context) {
	nodes, err := k.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	var beats sync.WaitGroup
	for _, node := range nodes.Items {
		if !k.isDead(node.Name) {
			beats.Go(func() { k.renew(ctx, &node) })
		}
	}
	beats.Wait()
}

func (k *Kubelet) renew(ctx context.Context, node *v1.Node) {
	leases := k.client.CoordinationV1().Leases(v1.NamespaceNodeLease)
	lease, err := leases.Get(ctx, node.Name, metav1.GetOptions{})
	spec := coordinationv1.LeaseSpec{HolderIdentity: &node.Name, RenewTime: new(metav1.NowMicro())}
	if apierrors.IsNotFound(err) {
		_, _ = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: spec}, metav1.CreateOptions{})
	} else if err == nil {
		lease.Spec = spec
		_, _ = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}

	if !slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool {
		return c.Type == v1.NodeReady && c.Status == v1.ConditionTrue
	}) {
		now := metav1.Now()
		node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastHeartbeatTime: now, LastTransitionTime: now}}
		_, _ = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
}
