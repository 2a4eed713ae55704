package admission

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// applyLimitDefaults gives containers the requests and limits that they lack.
// Within one LimitRange, the last item to name a resource wins.
func applyLimitDefaults(limits *v1.LimitRange, spec *v1.PodSpec) {
	for _, item := range slices.Backward(limits.Spec.Limits) {
		if item.Type != v1.LimitTypeContainer {
			continue
		}
		editContainers(spec, func(c *v1.Container) bool {
			return !hasKeysOf(c.Resources.Limits, item.Default) || !hasKeysOf(c.Resources.Requests, item.DefaultRequest)
		}, func(c *v1.Container) {
			c.Resources.Limits = union(c.Resources.Limits, item.Default)
			c.Resources.Requests = union(c.Resources.Requests, item.DefaultRequest)
		})
	}
}

// overDefault lists the resources that a container requests more of than the limit that it was given.
func overDefault(written, admitted *v1.PodSpec) (names []v1.ResourceName) {
	for c := range containers(written) {
		for name, request := range c.Resources.Requests {
			_, stated := c.Resources.Limits[name]
			if limit, ok := containerNamed(admitted, c.Name).Resources.Limits[name]; ok && !stated && request.Cmp(limit) > 0 {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A Bound is one of a LimitRange's limits. For an end of the range, it is what Quantity.Cmp says of an amount beyond it.
type Bound int

// Ratio bounds a limit as a multiple of its request.
const (
	Minimum Bound = iota - 1
	Ratio
	Maximum
)

// A Breach is one bound of a LimitRange that an object does not keep.
type Breach struct {
	Bound    Bound
	Per      v1.LimitType
	Resource v1.ResourceName
	Edge     resource.Quantity
	// Amount is the request or limit beyond the edge. It is nil if one is missing, and for a Ratio.
	Amount *resource.Quantity

	word  string // for the amount at fault; "" if it is their ratio
	ratio float64
}

// Error gives the server's words.
func (b *Breach) Error() string {
	if b.Bound == Ratio {
		but := fmt.Sprintf("provided ratio is %f", b.ratio)
		if b.word != "" {
			but = fmt.Sprintf("no %s is specified or %[1]s is 0", b.word)
		}
		return fmt.Sprintf("%s max limit to request ratio per %s is %s, but %s", b.Resource, b.Per, &b.Edge, but)
	}
	rule := fmt.Sprintf("%s %s usage per %s is %s", map[Bound]string{Minimum: "minimum", Maximum: "maximum"}[b.Bound], b.Resource, b.Per, &b.Edge)
	if b.Amount == nil {
		return fmt.Sprintf("%s.  No %s is specified", rule, b.word)
	}
	return fmt.Sprintf("%s, but %s is %s", rule, b.word, b.Amount)
}

func checkPodLimits(limits *v1.LimitRange, pod *v1.Pod) (breaches []Breach) {
	for _, item := range limits.Spec.Limits {
		switch item.Type {
		case v1.LimitTypeContainer:
			for c := range containers(&pod.Spec) {
				breaches = append(breaches, checkLimit(&item, c.Resources)...)
			}
		case v1.LimitTypePod:
			options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
			breaches = append(breaches, checkLimit(&item, v1.ResourceRequirements{
				Requests: resourcehelper.PodRequests(pod, options),
				Limits:   resourcehelper.PodLimits(pod, options),
			})...)
		}
	}
	return breaches
}

func checkClaimLimits(limits *v1.LimitRange, claim *v1.PersistentVolumeClaim) (breaches []Breach) {
	requests := amounts{"request", claim.Spec.Resources.Requests}
	for _, item := range limits.Spec.Limits {
		if item.Type == v1.LimitTypePersistentVolumeClaim {
			breaches = slices.Concat(breaches, Minimum.check(item.Type, item.Min, requests, amounts{}), Maximum.check(item.Type, item.Max, requests, amounts{}))
		}
	}
	return breaches
}

func checkLimit(item *v1.LimitRangeItem, r v1.ResourceRequirements) []Breach {
	requests, limits := amounts{"request", r.Requests}, amounts{"limit", r.Limits}
	breaches := slices.Concat(Minimum.check(item.Type, item.Min, requests, limits), Maximum.check(item.Type, item.Max, limits, requests))
	for name, most := range byName(item.MaxLimitRequestRatio) {
		b := Breach{Bound: Ratio, Per: item.Type, Resource: name, Edge: most}
		if request, limit := r.Requests[name], r.Limits[name]; request.IsZero() {
			b.word = requests.word
		} else if limit.IsZero() {
			b.word = limits.word
		} else if b.ratio = thousandths(limit) / thousandths(request); b.ratio*1000 <= thousandths(most) {
			continue
		}
		breaches = append(breaches, b)
	}
	return breaches
}

func thousandths(q resource.Quantity) float64 { return float64(q.MilliValue()) }

// amounts are requests or limits, with the word for them.
type amounts struct {
	word string
	list v1.ResourceList
}

// check holds both kinds of amount to an end of the range; the first must be given.
func (b Bound) check(per v1.LimitType, edges v1.ResourceList, required, optional amounts) (breaches []Breach) {
	for name, edge := range byName(edges) {
		breach := Breach{Bound: b, Per: per, Resource: name, Edge: edge, word: required.word}
		if _, ok := required.list[name]; !ok {
			breaches = append(breaches, breach)
			continue
		}
		for _, given := range [...]amounts{required, optional} {
			if amount, ok := given.list[name]; ok && Bound(amount.Cmp(edge)) == b {
				breach.Amount, breach.word = &amount, given.word
				breaches = append(breaches, breach)
				break
			}
		}
	}
	return breaches
}
