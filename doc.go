// Package berth gives kube-scheduler's answers before anything is deployed. It never writes to a cluster.
//
// [Load] a [Cluster] from [Files], a [Kubeconfig], a [Live] server or [Objects]. [ReadManifests] reads what would be
// applied to it. Then ask, as often as you like:
//
//   - [Cluster.Plan]: where would the pods land, and what would stay Pending?
//   - [Cluster.Why]: why is a pod Pending, and what is the smallest change that places it?
//   - [Cluster.Drill]: what happens when nodes fail, are drained, or change?
//   - [Cluster.Check]: what does a change, from [ReadChange], make worse?
//   - [Cluster.Fit]: how many replicas fit, and which nodes would have to be added?
//   - [Cluster.Size]: what is the cheapest set of nodes that runs all this?
//   - [Cluster.Lint]: which placement rules do something other than they appear to?
//   - [Cluster.Audit]: which running pods have drifted from their rules, and what room is wasted?
//
// Each returns a plain value of package [github.com/berth-scheduler/berth/answer]. Bad news is in that value;
// an error means that berth could not answer. An error about several faults in the input unwraps to a list of them.
package berth
