package sim

// LiftGates hands the scheduler some new pods that are Held at scheduling gates, as they are.
func (w *World) LiftGates(pods []*Pod) {
	for _, p := range pods {
		lifted := *p.Pod
		lifted.Spec.SchedulingGates = nil
		save(w, p.details)
		w.change(p, func() { p.Pod, p.Status, p.message = &lifted, Pending, nil })
		w.queue.enqueue(p)
	}
}
