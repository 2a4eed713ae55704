package words

import (
	"strconv"

	v1 "k8s.io/api/core/v1"
)

// Value writes a label's value, which may be empty.
func Value(value string) string {
	if value == "" {
		return strconv.Quote(value)
	}
	return value
}

// Values writes the first few of a label's values as a [Series].
func Values(values []string, conjunction string) string {
	const limit = 4
	shown := make([]string, len(values))
	for i, value := range values {
		shown[i] = Value(value)
	}
	return Series(shown, conjunction, limit)
}

// Requirement writes one expression of a node affinity: "disk=ssd or nvme".
func Requirement(r v1.NodeSelectorRequirement) string {
	switch r.Operator {
	case v1.NodeSelectorOpExists:
		return r.Key
	case v1.NodeSelectorOpDoesNotExist:
		return "no " + r.Key
	case v1.NodeSelectorOpNotIn:
		return r.Key + " other than " + Values(r.Values, "or")
	case v1.NodeSelectorOpGt:
		return r.Key + " > " + Values(r.Values, "or")
	case v1.NodeSelectorOpLt:
		return r.Key + " < " + Values(r.Values, "or")
	}
	return r.Key + "=" + Values(r.Values, "or")
}
