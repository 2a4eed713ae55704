// Package sim simulates a cluster: the controllers, the API server's
// admission and evictions, the scheduling queue and the kubelets, around one
// engine that makes every placement decision. It does no I/O and has no clock.
//
// A World is a store (store.go) and the parts that act on it, each a type of its own: a
// controller for each style of pod set (controller.go), the queue, the kubelets, the volume
// controller and the autoscalers. [World.Settle] gives them their turns.
//
// A question is asked of a [World] in four steps:
//
//	w, err := sim.Load(snapshot, settings)
//	w.Settle()                 // give the pods that were Pending their turn, once
//
//	undo, mark := w.Checkpoint(), w.Mark()
//	w.Put(cordoned)            // 1. change things
//	err = w.Evict(pod)
//	w.Settle()                 // 2. let the cluster react
//	for _, e := range w.Since(mark) { ... } // 3. read what happened
//	undo()                     // 4. take it all back
//
// Changes are made by [World.Install] (a whole set of manifests, settled),
// [World.Apply] (one manifest), [World.Put] and [World.Delete] (a typed object,
// such as a node), [World.Scale], and, for a pod, [World.Evict],
// [World.DeletePod], [World.Expel] and [World.MarkNotReady].
// Only the controllers that a change touches run, a Pending pod is tried again
// only after a change that could help it, and undoing costs what doing did.
//
// The caller must:
//  1. use a World from one goroutine;
//  2. change no field of a [Pod], [Workload] or [Budget], and no Kubernetes
//     object that it gave or got: copy the object, and Put the copy;
//  3. copy out what it needs before undo, which puts those fields back;
//  4. use [World.Engine] for questions, and undo any change made through it
//     before calling the World again.
//
// The node controllers act only when called: see [World.Fail], [World.Cordon] and
// [World.Taint]. Put changes a node and evicts nothing.
// On a node whose Ready condition is False or Unknown no pod becomes ready, and
// none that is evicted or scaled away finishes terminating.
package sim
