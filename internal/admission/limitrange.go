package admission

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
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

func checkPodLimits(limits *v1.LimitRange, pod *v1.Pod) error {
	var errs []error
	for _, item := range limits.Spec.Limits {
		switch item.Type {
		case v1.LimitTypeContainer:
			for c := range containers(&pod.Spec) {
				errs = append(errs, checkLimit(&item, c.Resources)...)
			}
		case v1.LimitTypePod:
			options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
			errs = append(errs, checkLimit(&item, v1.ResourceRequirements{
				Requests: resourcehelper.PodRequests(pod, options),
				Limits:   resourcehelper.PodLimits(pod, options),
			})...)
		}
	}
	return utilerrors.NewAggregate(errs)
}

func checkClaimLimits(limits *v1.LimitRange, claim *v1.PersistentVolumeClaim) error {
	var errs []error
	requests := amounts{"request", claim.Spec.Resources.Requests}
	for _, item := range limits.Spec.Limits {
		if item.Type == v1.LimitTypePersistentVolumeClaim {
			errs = append(errs, minimum.check(item.Type, item.Min, requests, amounts{})...)
			errs = append(errs, maximum.check(item.Type, item.Max, requests, amounts{})...)
		}
	}
	return utilerrors.NewAggregate(errs)
}

func checkLimit(item *v1.LimitRangeItem, r v1.ResourceRequirements) []error {
	requests, limits := amounts{"request", r.Requests}, amounts{"limit", r.Limits}
	errs := slices.Concat(minimum.check(item.Type, item.Min, requests, limits), maximum.check(item.Type, item.Max, limits, requests))
	for name, most := range byName(item.MaxLimitRequestRatio) {
		request, limit := r.Requests[name], r.Limits[name]
		var but string
		if request.IsZero() {
			but = "no request is specified or request is 0"
		} else if limit.IsZero() {
			but = "no limit is specified or limit is 0"
		} else if ratio := thousandths(limit) / thousandths(request); ratio*1000 > thousandths(most) {
			but = fmt.Sprintf("provided ratio is %f", ratio)
		} else {
			continue
		}
		errs = append(errs, fmt.Errorf("%s max limit to request ratio per %s is %s, but %s", name, item.Type, &most, but))
	}
	return errs
}

func thousandths(q resource.Quantity) float64 { return float64(q.MilliValue()) }

// amounts are requests or limits, with the word for them.
type amounts struct {
	word string
	list v1.ResourceList
}

// A bound is one end of a LimitRange.
type bound struct {
	word   string
	beyond int // what Quantity.Cmp says of an amount that breaks it
}

var minimum, maximum = bound{"minimum", -1}, bound{"maximum", 1}

// check holds both kinds of amount to the bound; the first must be given.
func (b bound) check(per v1.LimitType, bounds v1.ResourceList, required, optional amounts) []error {
	var errs []error
	for name, edge := range byName(bounds) {
		rule := fmt.Sprintf("%s %s usage per %s is %s", b.word, name, per, &edge)
		if _, ok := required.list[name]; !ok {
			errs = append(errs, fmt.Errorf("%s.  No %s is specified", rule, required.word))
			continue
		}
		for _, given := range [...]amounts{required, optional} {
			if amount, ok := given.list[name]; ok && amount.Cmp(edge) == b.beyond {
				errs = append(errs, fmt.Errorf("%s, but %s is %s", rule, given.word, &amount))
				break
			}
		}
	}
	return errs
}
