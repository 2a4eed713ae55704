package lint

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/sim"
)

// checkDevices looks at each claim template, and at each claim that was not made from one and has yet to get its devices.
func (l *linter) checkDevices() {
	wanted := map[sim.Ref]bool{}
	for _, s := range l.subjects {
		for i := 0; s.pod != nil && s.wantsPods() && i < len(s.pod.Spec.ResourceClaims); i++ {
			if c := s.pod.Spec.ResourceClaims[i]; c.ResourceClaimName != nil {
				wanted[sim.Ref{Namespace: s.Namespace, Kind: api.ResourceClaims.Kind, Name: *c.ResourceClaimName}] = true
			} else if c.ResourceClaimTemplateName != nil {
				wanted[sim.Ref{Namespace: s.Namespace, Kind: api.ResourceClaimTemplates.Kind, Name: *c.ResourceClaimTemplateName}] = true
			}
		}
	}
	check := func(object runtime.Object, spec *resourcev1.ResourceClaimSpec, path *field.Path) {
		ref := sim.RefOf(object)
		if m := l.files[ref]; l.shows(ref.Namespace, m) {
			l.world.Need(nil, api.DeviceClasses, api.ResourceSlices)
			for _, v := range l.deviceFaults(spec, path, wanted[ref]) {
				l.out.add(v.about(ref, m), ignored(object.(metav1.Object), v.rule))
			}
		}
	}
	for _, t := range sim.List[*resourcev1.ResourceClaimTemplate](l.world) {
		check(t, &t.Spec.Spec, field.NewPath("spec", "spec"))
	}
	for _, c := range sim.List[*resourcev1.ResourceClaim](l.world) {
		if c.Status.Allocation == nil && metav1.GetControllerOfNoCopy(c) == nil {
			check(c, &c.Spec, field.NewPath("spec"))
		}
	}
}

func (l *linter) deviceFaults(spec *resourcev1.ResourceClaimSpec, path *field.Path, wanted bool) (complaints []complaint) {
	for i := range spec.Devices.Requests {
		// Many templates ask for the same, and each answer takes a look at every device.
		options := memo.Get(l.supplies, fmt.Sprint(i, spec.Devices.Requests[i].String()), func() []devices.Supply { return l.engine.Supplies(spec, i) })
		met := slices.ContainsFunc(options, func(s devices.Supply) bool { return s.Tolerated > 0 || s.Taint != nil })
		severity := errorIf(wanted)
		if met {
			severity = warningIf(false) // a list of choices is often meant for several clusters
		}
		for _, s := range options {
			at := path.Child("devices", "requests").Index(i).Child("exactly")
			if s.Path.Subrequest >= 0 {
				at = path.Child("devices", "requests").Index(i).Child("firstAvailable").Index(s.Path.Subrequest)
			}
			class := s.Request.DeviceClassName
			switch b := s.Broken; {
			case b != nil:
				if !b.OfClass {
					at = at.Child("selectors").Index(b.Index)
				}
				v := complaint{brokenDeviceSelector, errorIf(wanted && !met), at, diagnose.BrokenSelector(&s) + ", and the scheduler gives up on a pod when it meets that",
					"test device.driver first, and guard an attribute that may be absent with has()"}
				if b.Device == (devices.DeviceName{}) {
					v.severity, v.text, v.help = errorIf(true), diagnose.BrokenSelector(&s), "the API server refuses it: correct the expression"
				}
				complaints = append(complaints, v)
			case !l.engine.HasDevices(): // they may be out of sight, or on nodes that have yet to come
			case l.world.Object(sim.Ref{Kind: api.DeviceClasses.Kind, Name: class}) == nil:
				complaints = append(complaints, complaint{noMatchingDevice, errorIf(wanted), at.Child("deviceClassName"),
					fmt.Sprintf("request %s is for the DeviceClass %s, which does not exist", s.Name, class), "name a class that the cluster has, or install its driver"})
			case s.Lack() == devices.EmptyClass:
				complaints = append(complaints, complaint{noMatchingDevice, severity, at.Child("deviceClassName"),
					fmt.Sprintf("request %s is for the class %s, and %s", s.Name, class, diagnose.UnmatchedDevices(&s)), "check that its driver runs, and publishes ResourceSlices"})
			case s.Lack() == devices.Unmatched:
				complaints = append(complaints, complaint{noMatchingDevice, severity, at.Child("selectors").Index(slices.Index(s.Selected, 0)),
					fmt.Sprintf("in request %s, %s", s.Name, diagnose.UnmatchedDevices(&s)), "correct the selector, or add nodes with such devices"})
			}
		}
	}
	return complaints
}
