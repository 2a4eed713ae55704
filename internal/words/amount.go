package words

import (
	"math"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// Amount is [Quantity] for reading, not for a manifest: bytes that would take
// more than four digits are rounded, so that 1288490189 is 1.2Gi.
func Amount(name v1.ResourceName, amount int64) string {
	exact := Quantity(name, amount).String()
	if !InBytes(name) || len(strings.TrimRight(exact, "kKMGTPEi")) <= 4 {
		return exact
	}
	size, unit := float64(amount), ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	return strconv.FormatFloat(math.Round(100*size)/100, 'f', -1, 64) + unit
}

// InBytes reports whether a resource is measured in bytes.
func InBytes(name v1.ResourceName) bool {
	return name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}
