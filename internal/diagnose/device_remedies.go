package diagnose

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// editClaim changes what one of the pod's claims is made from. A bare pod that has
// its claim already cannot be made again to get a new one, so that is changed too.
func (d *Diagnosis) editClaim(entry int, apply func(*resourcev1.DeviceClaim)) []Edit {
	var edits []Edit
	source, name := at(d.pod.Spec.ResourceClaims, entry), (*string)(nil)
	if template := source.ResourceClaimTemplateName; template != nil {
		edits = append(edits, editOf(sim.Ref{Namespace: d.pod.Namespace, Kind: api.ResourceClaimTemplates.Kind, Name: *template},
			func(t *resourcev1.ResourceClaimTemplate) { apply(&t.Spec.Spec.Devices) }))
	}
	for _, made := range d.pod.Pod.Status.ResourceClaimStatuses {
		if made.Name == source.Name && d.workload.Is(kinds.Bare) {
			name = made.ResourceClaimName
		}
	}
	if source.ResourceClaimName != nil {
		name = source.ResourceClaimName
	}
	if name != nil {
		edits = append(edits, editOf(sim.Ref{Namespace: d.pod.Namespace, Kind: api.ResourceClaims.Kind, Name: *name},
			func(c *resourcev1.ResourceClaim) { apply(&c.Spec.Devices) }))
	}
	return edits
}

// optionFields are those that a request and a subrequest have alike.
type optionFields struct {
	class       *string
	count       *int64
	selectors   *[]resourcev1.DeviceSelector
	tolerations *[]resourcev1.DeviceToleration
}

func optionAt(claim *resourcev1.DeviceClaim, path devices.OptionPath) optionFields {
	r := at(claim.Requests, path.Request)
	if path.Subrequest >= 0 {
		s := at(r.FirstAvailable, path.Subrequest)
		return optionFields{&s.DeviceClassName, &s.Count, &s.Selectors, &s.Tolerations}
	}
	e := orBlank(r.Exactly)
	return optionFields{&e.DeviceClassName, &e.Count, &e.Selectors, &e.Tolerations}
}

func (d *Diagnosis) changeOption(r Rank, entry int, path devices.OptionPath, apply func(optionFields), format string, args ...any) Remedy {
	return Remedy{
		Rank: r, Text: fmt.Sprintf(format, args...), Subject: Key{Rule: "devices", Name: fmt.Sprint(entry, path, r)},
		Edits: d.editClaim(entry, func(claim *resourcev1.DeviceClaim) { apply(optionAt(claim, path)) }),
	}
}

func (d *Diagnosis) deviceRemedies(shortage *devices.Shortage) (remedies []Remedy) {
	for i := range shortage.Supplies {
		if s := &shortage.Supplies[i]; s.Claim.Entry >= 0 {
			remedies = append(remedies, d.optionRemedies(s)...)
		}
	}
	if c := shortage.Constraint; c != nil {
		remedies = append(remedies, Remedy{
			Rank: drop, Text: "stop asking for " + constraintText(c), GivesUp: "its devices may be ill matched, which can slow them down",
			Edits: d.editClaim(c.Claim.Entry, func(claim *resourcev1.DeviceClaim) { cut(&claim.Constraints, c.Index) }),
		})
	}
	return remedies
}

func (d *Diagnosis) optionRemedies(s *devices.Supply) (remedies []Remedy) {
	add := func(r Rank, givesUp string, apply func(optionFields), format string, args ...any) {
		m := d.changeOption(r, s.Claim.Entry, s.Path, apply, format, args...)
		m.GivesUp = givesUp
		remedies = append(remedies, m)
	}
	dropSelector := func(i int) {
		add(drop, "it may get any device of the class that its other selectors pass", func(o optionFields) { cut(o.selectors, i) },
			"remove the selector `%s`", expressionOf(s, i))
	}
	switch lack, failing := s.Lack(), slices.Index(s.Selected, 0); {
	case s.Broken != nil && !s.Broken.OfClass:
		dropSelector(s.Broken.Index)
	case lack == devices.Unmatched:
		if written, meant, ok := selectorSlip(s); ok {
			add(slip, "", func(o optionFields) {
				cel := orBlank(at(*o.selectors, failing).CEL)
				cel.Expression = strings.NewReplacer(`"`+written+`"`, `"`+meant+`"`, "'"+written+"'", "'"+meant+"'").Replace(cel.Expression)
			}, "change %q to %q in its selector", written, meant)
		}
		dropSelector(failing)
	case lack == devices.Tainted:
		taint := s.Taint
		add(drop, "whatever the taint warns of", func(o optionFields) {
			*o.tolerations = append(*o.tolerations, resourcev1.DeviceToleration{Key: taint.Key, Operator: resourcev1.DeviceTolerationOpExists, Effect: taint.Effect})
		}, "tolerate the devices' taint %s", taint.Key)
		remedies[len(remedies)-1].BreaksIsolation = true
	case lack == devices.TooFew || lack == devices.Held:
		if free := s.MostFree.Devices; free > 0 {
			add(shrink, words.Count(s.Need()-free, "device")+" for each pod", func(o optionFields) { *o.count = int64(free) },
				"ask for %s of class %s instead of %d", words.Count(free, "device"), s.Request.DeviceClassName, s.Need())
		}
		for i := range s.Selected {
			dropSelector(i)
		}
	}
	return remedies
}

func (d *Diagnosis) rejectedClaim(r *devices.Rejection) rule {
	path := d.specField("resourceClaims").Index(r.Entry)
	rule, c, written, known := "resource-claim-missing", causef(path, ""), r.Claim, []string(nil)
	var mend func(meant string) Remedy
	rename := func(name func(*v1.PodResourceClaim) **string) func(string) Remedy {
		return func(meant string) Remedy {
			return propose(slip, d.editSpec(func(spec *v1.PodSpec) { *name(at(spec.ResourceClaims, r.Entry)) = &meant }), "change %s to %s", written, meant)
		}
	}
	switch r.Kind {
	case devices.ClaimMissing:
		c.Text = fmt.Sprintf("there is no ResourceClaim %s in its namespace, and the scheduler waits for one without a word", r.Claim)
		if at(d.pod.Spec.ResourceClaims, r.Entry).ResourceClaimName != nil {
			known, mend = d.deviceClaims()[d.pod.Namespace], rename(func(c *v1.PodResourceClaim) **string { return &c.ResourceClaimName })
		}
	case devices.TemplateMissing:
		c.Text = fmt.Sprintf("there is no ResourceClaimTemplate %s in its namespace, and the scheduler waits for a claim from it without a word", r.Claim)
		known, mend = d.deviceTemplates()[d.pod.Namespace], rename(func(c *v1.PodResourceClaim) **string { return &c.ResourceClaimTemplateName })
	case devices.ClassMissing:
		rule, written, known = "device-class-missing", r.Class, d.deviceClasses()[""]
		c.Text = fmt.Sprintf("its request %s is for the DeviceClass %s, which does not exist", r.Request, r.Class)
		mend = func(meant string) Remedy {
			return d.changeOption(slip, r.Entry, r.Path, func(o optionFields) { *o.class = meant }, "change the class from %s to %s", written, meant)
		}
	default:
		return d.newObstacle("resource-claim-unusable", causef(path, "its claim %s cannot be used: %s", r.Claim, r.Text()))
	}
	if meant, ok := nearmiss.Best(written, known); ok {
		c.Text += fmt.Sprintf("; did you mean %s?", meant)
		return d.newObstacle(rule, c, mend(meant))
	}
	return d.newObstacle(rule, c)
}
