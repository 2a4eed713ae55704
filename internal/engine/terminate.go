package engine

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Terminate gives a pod that takes room a deletion time. It is a short cut for
// applying such a copy, which would take the pod out of every index and put it back.
func (c *Cluster) Terminate(pod *v1.Pod) {
	p := c.Pod(pod.Namespace, pod.Name)
	if p == nil || p.DeletionTimestamp != nil {
		return
	}
	living, leaving := p.Pod, *p.Pod
	leaving.DeletionTimestamp = &metav1.Time{}
	c.setLiving(p, &leaving, -1)
	if c.checkpoints > 0 {
		c.undo = append(c.undo, func() { c.setLiving(p, living, +1) })
	}
}

// setLiving repairs the only counts that leave terminating pods out.
func (c *Cluster) setLiving(p *Pod, object *v1.Pod, sign int) {
	if p.Pod = object; !p.indexed {
		return
	}
	for s := range c.near(p) {
		if s.living && s.counted && s.matches(p.namespace, p.Labels) {
			s.census.adjust(p.node.id, sign)
		}
	}
	c.changes.note(p.node.id)
}
