package admission

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// defaultDeviceClaim makes each request one for a single device, unless it says otherwise.
func defaultDeviceClaim(spec *resourcev1.ResourceClaimSpec) {
	*spec = *spec.DeepCopy()
	fill := func(mode *resourcev1.DeviceAllocationMode, count *int64, tolerations []resourcev1.DeviceToleration) {
		if or(mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
			or(count, 1)
		}
		for i := range tolerations {
			or(&tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
		}
	}
	for _, r := range spec.Devices.Requests {
		if e := r.Exactly; e != nil {
			fill(&e.AllocationMode, &e.Count, e.Tolerations)
		}
		for i := range r.FirstAvailable {
			s := &r.FirstAvailable[i]
			fill(&s.AllocationMode, &s.Count, s.Tolerations)
		}
	}
}

func (v *validator) deviceClaim(spec *resourcev1.ResourceClaimSpec, path *field.Path) {
	names, requests := map[string]bool{}, path.Child("devices", "requests")
	if n := len(spec.Devices.Requests); n > resourcev1.DeviceRequestsMaxSize {
		v.add(field.TooMany(requests, n, resourcev1.DeviceRequestsMaxSize))
	}
	for i, r := range spec.Devices.Requests {
		at := requests.Index(i)
		v.form(r.Name, at.Child("name"), content.IsDNS1123Label)
		v.unique(names, r.Name, at.Child("name"))
		v.require((r.Exactly == nil) != (len(r.FirstAvailable) == 0), at, "exactly one of `exactly` or `firstAvailable` is required")
		if e := r.Exactly; e != nil {
			v.deviceRequest(e.DeviceClassName, e.AllocationMode, e.Count, e.Selectors, at.Child("exactly"))
		}
		if n := len(r.FirstAvailable); n > resourcev1.FirstAvailableDeviceRequestMaxSize {
			v.add(field.TooMany(at.Child("firstAvailable"), n, resourcev1.FirstAvailableDeviceRequestMaxSize))
		}
		for j, s := range r.FirstAvailable {
			at := at.Child("firstAvailable").Index(j)
			v.form(s.Name, at.Child("name"), content.IsDNS1123Label)
			v.unique(names, r.Name+"/"+s.Name, at.Child("name"))
			v.deviceRequest(s.DeviceClassName, s.AllocationMode, s.Count, s.Selectors, at)
		}
	}
	for i, c := range spec.Devices.Constraints {
		at := path.Child("devices", "constraints").Index(i)
		v.require(c.MatchAttribute != nil || c.DistinctAttribute != nil, at.Child("matchAttribute"), "")
		if name := c.MatchAttribute; name != nil {
			v.check(strings.Contains(string(*name), "/"), at.Child("matchAttribute"), *name, "must include a domain")
		}
		for j, name := range c.Requests {
			v.check(names[name], at.Child("requests").Index(j), name, "must be the name of a request in the claim, or of a request and a subrequest separated by '/'")
		}
	}
}

func (v *validator) deviceRequest(class string, mode resourcev1.DeviceAllocationMode, count int64, selectors []resourcev1.DeviceSelector, path *field.Path) {
	v.require(class != "", path.Child("deviceClassName"), "")
	oneOf(v, mode, path.Child("allocationMode"), resourcev1.DeviceAllocationModeAll, resourcev1.DeviceAllocationModeExactCount)
	if mode == resourcev1.DeviceAllocationModeAll {
		v.check(count == 0, path.Child("count"), count, "must not be specified when allocationMode is 'All'")
	} else {
		v.check(count > 0, path.Child("count"), count, "must be greater than zero")
	}
	for i, s := range selectors {
		v.require(s.CEL != nil && s.CEL.Expression != "", path.Child("selectors").Index(i).Child("cel", "expression"), "")
	}
}

// deviceClaimUpdate cannot compare drivers' parameters, which a snapshot leaves out.
func (v *validator) deviceClaimUpdate(spec, old resourcev1.ResourceClaimSpec, path *field.Path) {
	spec.Devices.Config, old.Devices.Config = nil, nil
	v.immutable(spec, old, path)
}

const resourceClaims v1.ResourceName = "resourceclaims.resource.k8s.io"

// addDevices counts by class the most devices that a claim could take.
func addDevices(used v1.ResourceList, claim *resourcev1.ResourceClaim) {
	for _, r := range claim.Spec.Devices.Requests {
		most := map[string]int64{}
		note := func(class string, mode resourcev1.DeviceAllocationMode, count int64) {
			if mode == resourcev1.DeviceAllocationModeAll {
				count = resourcev1.AllocationResultsMaxSize
			}
			most[class] = max(most[class], count)
		}
		if e := r.Exactly; e != nil {
			note(e.DeviceClassName, e.AllocationMode, e.Count)
		}
		for _, s := range r.FirstAvailable {
			note(s.DeviceClassName, s.AllocationMode, s.Count)
		}
		for class, count := range most {
			name := v1.ResourceName(class + v1.ResourceClaimsPerClass)
			sum := used[name]
			sum.Add(*resource.NewQuantity(count, resource.DecimalSI))
			used[name] = sum
		}
	}
}
