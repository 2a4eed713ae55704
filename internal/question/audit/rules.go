package audit

import "github.com/berth-scheduler/berth/answer"

// Rules describes every kind of finding that an audit makes.
var Rules = []answer.Rule{
	{Name: ruleDrift, Summary: "A required rule no longer holds where the pod runs"},
	{Name: unmetPreference, Summary: "A preferred rule is unmet, and some node open to the pod would meet it"},
	{Name: bunchedReplicas, Summary: "One node or zone holds most of a workload's replicas"},
	{Name: ordinaryOnGPU, Summary: "A pod that asks for no GPU runs on a GPU node"},
	{Name: strayOnReserved, Summary: "A pod runs under a taint that none of its tolerations names"},
	{Name: criticalOnSpot, Summary: "A critical pod runs on a spot node, and may use others"},
	{Name: unreachableRoom, Summary: "No workload's rules lead to some nodes"},
	{Name: emptiableNodes, Summary: "Nodes under half full can all be drained together"},
}
