package kinds

import "slices"

// Places reports whether a custom resource's field is one that would bear on where pods go, if an operator copied it to them.
func Places(name string, value any) bool {
	switch value := value.(type) {
	case bool:
		return value && name == "hostNetwork"
	case string:
		return value != "" && slices.Contains([]string{"priorityClassName", "schedulerName", "runtimeClassName", "nodeName"}, name)
	case []any:
		if len(value) > 0 && slices.Contains([]string{"initContainers", "resourceClaims", "schedulingGates"}, name) {
			return true
		}
	case map[string]any:
		if len(value) > 0 && (name == "persistentVolumeClaim" || name == "volumeClaimTemplate") {
			return true
		}
	}
	return name != "image" && isPodField(name, value)
}
