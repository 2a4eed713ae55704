package workload

import policyv1 "k8s.io/api/policy/v1"

// StatusAtBest is what the disruption controller would report if the budget
// covered just these workloads, and all their replicas were ready.
func (b *Budget) StatusAtBest(covered []*Workload) policyv1.PodDisruptionBudgetStatus {
	best := Budget{Object: b.Object, owners: map[*Workload]int{}}
	for _, wl := range covered {
		best.owners[wl] = wl.Replicas
		best.covered += wl.Replicas
	}
	best.healthy = best.covered
	return best.Status()
}
