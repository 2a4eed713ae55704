// Package answer holds the values with which berth answers.
//
// There is one for each question: [Plan], [Why], [Lint], [Drill], [Fit], [Size] and [Audit]. They are plain data,
// and refer to nothing in the cluster that was asked. Their JSON is what the command line prints with -o json.
package answer

// A NodeMap is the cluster as the HTML report draws it, at one or more moments.
type NodeMap struct {
	// JSON is for the report's script alone, and may change in any release. It is safe within a script element.
	JSON []byte
	// The JSON knows each node, pool, workload and view by its place in these. A workload is given as namespace/Kind/name.
	Nodes, Pools, Workloads, Views []string
}
