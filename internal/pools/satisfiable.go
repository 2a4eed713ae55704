package pools

import v1 "k8s.io/api/core/v1"

// Satisfiable reports whether any node at all could meet requirements that are about one label.
func Satisfiable(requirements []v1.NodeSelectorRequirement) bool {
	r := rules{}
	for _, requirement := range requirements {
		if r.add(requirement) != nil {
			return false
		}
	}
	for key := range r {
		if !r.allowAbsent(key) && len(r.allowed(key, r.guesses(key))) == 0 {
			return false
		}
	}
	return true
}
