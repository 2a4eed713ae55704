package answer

// A Status is how far a pod has come.
type Status string

// A pod has one of these.
const (
	Placed    Status = "placed"
	Pending   Status = "pending"
	NeedsNode Status = "needs-node" // placed, on a node that an autoscaler would add
	Rejected  Status = "rejected"   // by admission, or by the kubelet of the node that it names
	Held      Status = "held"       // by a scheduling gate, or by its StatefulSet's order
	Unchecked Status = "unchecked"  // it uses something that berth does not model
)

// An Action is what applying a manifest did to a workload.
type Action string

// A rollout may change the number of replicas too.
const (
	ActionCreate  Action = "create"
	ActionScale   Action = "scale"
	ActionRollout Action = "rollout"
	ActionNone    Action = "none"
	ActionPrune   Action = "delete" // the manifests lack it: see [Pruned]
)
