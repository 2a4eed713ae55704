// Package words writes numbers, lists and amounts for the sentences in berth's answers.
package words

import (
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Number writes n with its thousands set apart: "5,000".
func Number(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Count writes a number with a noun whose plural is regular: "1 pod", "5,000 pods".
func Count(n int, noun string) string {
	return Number(n) + " " + Plural(n, noun, noun+"s")
}

// All writes all of several things: "both pods", "all 3 pods".
func All(n int, noun string) string {
	if n == 2 {
		return "both " + noun + "s"
	}
	return "all " + Count(n, noun)
}

// Plural picks the form of a word that goes with n.
func Plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// List joins items with commas, naming at most limit of them: "a, b and 3 more".
func List(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %s more", strings.Join(items[:limit], ", "), Number(len(items)-limit))
}

// Series is List with a conjunction before the last item: "a, b or c".
func Series(items []string, conjunction string, limit int) string {
	if len(items) > limit {
		return fmt.Sprintf("%s %s %s more", strings.Join(items[:limit], ", "), conjunction, Number(len(items)-limit))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

// Quantity turns one of the engine's amounts into what a manifest would say: 1500m, 48Gi, 2.
func Quantity(name v1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == v1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%(1<<20) == 0 || amount%1024 == 0 && amount%1000 != 0:
		return resource.NewQuantity(amount, resource.BinarySI)
	}
	return resource.NewQuantity(amount, resource.DecimalSI)
}
