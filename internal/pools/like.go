package pools

import (
	"maps"

	v1 "k8s.io/api/core/v1"
)

// Like returns a healthy node with the labels, lasting taints and size of a model. The caller may change its labels.
func Like(model *v1.Node, name string) *v1.Node {
	node := shapesOf([]*v1.Node{model})[0]
	node.Name, node.Labels = name, map[string]string{}
	maps.Copy(node.Labels, model.Labels)
	node.Labels[v1.LabelHostname] = name
	return node
}
