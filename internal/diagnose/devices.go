package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/words"
)

// A deviceRule is claims that cannot be allocated.
type deviceRule struct {
	*objection
	overall *devices.Shortage // on all the rule's nodes
}

func (d *Diagnosis) newDeviceRule(step engine.Step) rule {
	r := &deviceRule{d.objectFor(step, tied, "devices for its claims"), d.shortageOn(step.Nodes)}
	switch {
	case step.Reason != engine.NoDevices:
		r.title, r.key.Match = "devices: "+step.Text(), step.Text()
	case r.overall.Lack == devices.Held:
		r.stage = crowded
	}
	return r
}

func (d *Diagnosis) shortageOn(nodes engine.NodeSet) *devices.Shortage {
	claims, _ := d.cluster.Claims(d.pod.Pod, nodes)
	return orBlank(d.cluster.Shortage(claims, nodes))
}

// shortage is that on the nodes that nothing else turns down, unless the devices are all on the others.
func (r *deviceRule) shortage(refused engine.NodeSet) (*devices.Shortage, engine.NodeSet) {
	if nodes := r.nearest(refused); nodes.Len() < refused.Len() {
		if s := r.shortageOn(nodes); s.Lack != devices.OutOfReach {
			return s, nodes
		}
	}
	if refused.Len() == r.Nodes.Len() {
		return r.overall, refused
	}
	return r.shortageOn(refused), refused
}

func (r *deviceRule) explain(refused engine.NodeSet) answer.Cause {
	if r.Reason != engine.NoDevices {
		return causef(r.specField("resourceClaims"), "on %s the scheduler gives up on its claims: %s", r.where(refused), r.Text())
	}
	return r.shortageCause(r.shortage(refused))
}

func (r *deviceRule) note() string {
	if r.overall.Lack == devices.Held && r.priority() > 0 {
		return "its priority does not help: no pod is preempted for its devices"
	}
	return ""
}

func (r *deviceRule) remedies() []Remedy {
	s, _ := r.shortage(r.Nodes)
	return r.deviceRemedies(s)
}

func (d *Diagnosis) entryField(c devices.Claim) *field.Path {
	if c.Entry < 0 {
		return d.specField("containers")
	}
	return d.specField("resourceClaims").Index(c.Entry)
}

// claimText names a claim as the pod's author knows it.
func (d *Diagnosis) claimText(c devices.Claim) string {
	if c.Entry < 0 {
		return "its extended resources"
	}
	if template := d.pod.Spec.ResourceClaims[c.Entry].ResourceClaimTemplateName; template != nil {
		return "its claim from the template " + *template
	}
	return "its claim " + c.Name
}

func (d *Diagnosis) shortageCause(s *devices.Shortage, nodes engine.NodeSet) answer.Cause {
	if len(s.Supplies) == 0 {
		return causef(d.specField("resourceClaims"), "its claims cannot be allocated on %s", d.where(nodes))
	}
	first := &s.Supplies[0]
	c := causef(d.entryField(first.Claim), "")
	var holders []devices.Holder
	var parts []string
	for i := range s.Supplies {
		holders = append(holders, s.Supplies[i].Holders...)
		parts = append(parts, needText(&s.Supplies[i]))
	}
	switch constraint := s.Constraint; {
	case s.Lack == devices.Broken:
		c.Text = fmt.Sprintf("the scheduler stops with an error whenever it tries the pod: %v", s.Err)
		if i := slices.IndexFunc(s.Supplies, func(s devices.Supply) bool { return s.Broken != nil }); i >= 0 {
			c.Field = d.entryField(s.Supplies[i].Claim).String()
			c.Text = fmt.Sprintf("for %s, %s; the scheduler then gives up on every node", d.claimText(s.Supplies[i].Claim), BrokenSelector(&s.Supplies[i]))
		}
	case constraint != nil:
		c.Field = d.entryField(constraint.Claim).String()
		c.Text = fmt.Sprintf("%s needs devices with %s, and ", d.claimText(constraint.Claim), constraintText(constraint))
		if s.Lack == devices.Held {
			c.Text += "no node has such a set free; the others are held by " + holdersText(holders, d.pod.Namespace)
		} else {
			c.Text += "no node has enough that are so"
		}
	case s.Lack == devices.Incompatible:
		c.Text = fmt.Sprintf("it needs %s, and no node can give all that at once", words.Series(parts, "and", len(parts)))
	case slices.ContainsFunc(s.Supplies, func(s devices.Supply) bool { return s.Lack() == devices.NoLack }):
		c.Text = fmt.Sprintf("it needs %s, and no node has all that free; the rest is held by %s", words.Series(parts, "and", len(parts)), holdersText(holders, d.pod.Namespace))
	default:
		for i := range s.Supplies {
			parts[i] += ", and " + d.lackText(&s.Supplies[i], nodes)
		}
		c.Text = fmt.Sprintf("%s needs %s", d.claimText(first.Claim), strings.Join(parts, "; or else "))
	}
	const most = 10
	for _, h := range holders {
		if party := "ResourceClaim " + h.Namespace + "/" + h.Claim; s.Lack == devices.Held && len(c.Parties) < most && !slices.Contains(c.Parties, party) {
			c.Parties = append(c.Parties, party)
		}
	}
	return c
}

func needText(s *devices.Supply) string {
	text := words.Count(s.Need(), "device")
	if s.Request.AllocationMode == resourcev1.DeviceAllocationModeAll {
		text = "all of a node's devices"
	}
	text += " of class " + s.Request.DeviceClassName
	if wanted := s.Request.Capacity; wanted != nil {
		for _, name := range slices.Sorted(maps.Keys(wanted.Requests)) {
			text += fmt.Sprintf(" with %s of %s", new(wanted.Requests[name]), name)
		}
	}
	return text
}

func (d *Diagnosis) lackText(s *devices.Supply, nodes engine.NodeSet) string {
	suit := ""
	if len(s.Selected) > 0 {
		suit = words.Plural(s.Reachable, " that passes its selectors", " that pass its selectors")
	}
	switch s.Lack() {
	case devices.EmptyClass, devices.Unmatched:
		return UnmatchedDevices(s)
	case devices.Tainted:
		return fmt.Sprintf("every one that suits has a taint that it does not tolerate, such as %s", s.Taint)
	case devices.OutOfReach:
		return fmt.Sprintf("there is none%s on %s", strings.Replace(suit, "pass ", "passes ", 1), d.where(nodes))
	case devices.TooFew:
		return fmt.Sprintf("no node has more than %d%s, as %s has", s.Most.Devices, suit, s.Most.Node)
	}
	if s.Reachable < s.Tolerated {
		suit += " on " + d.where(nodes)
	}
	if s.Reachable == 1 && len(s.Holders) > 0 {
		h := s.Holders[0]
		return fmt.Sprintf("the only one%s, %s on %s, is held by %s", suit, h.Device.Name, cmp.Or(h.Node, "the pool "+h.Device.Pool), holdersText(s.Holders, d.pod.Namespace))
	}
	if s.Free == 0 {
		return fmt.Sprintf("all %s%s are held, by %s", words.Number(s.Reachable), suit, holdersText(s.Holders, d.pod.Namespace))
	}
	return fmt.Sprintf("no node has more than %d free, as %s has: %s of the %s%s %s held, by %s", s.MostFree.Devices, s.MostFree.Node,
		words.Number(s.Reachable-s.Free), words.Number(s.Reachable), suit, words.Plural(s.Reachable-s.Free, "is", "are"), holdersText(s.Holders, d.pod.Namespace))
}

func constraintText(at *devices.ConstraintPath) string {
	c := at.Claim.Spec.Devices.Constraints[at.Index]
	if c.MatchAttribute != nil {
		return "the same " + string(*c.MatchAttribute)
	}
	return "different values of " + string(*orBlank(c.DistinctAttribute))
}

func holdersText(holders []devices.Holder, namespace string) string {
	var texts []string
	seen := map[[2]string]bool{}
	for _, h := range holders {
		if seen[[2]string{h.Namespace, h.Claim}] {
			continue
		}
		seen[[2]string{h.Namespace, h.Claim}] = true
		prefix := strings.TrimPrefix(h.Namespace+"/", namespace+"/")
		switch {
		case len(h.Pods) == 0:
			texts = append(texts, fmt.Sprintf("claim %s%s, which no pod uses", prefix, h.Claim))
		case devices.Unmade(h.Claim):
			texts = append(texts, "pod "+prefix+h.Pods[0])
		default:
			texts = append(texts, fmt.Sprintf("claim %s%s for %s %s", prefix, h.Claim, words.Plural(len(h.Pods), "pod", "pods"), words.Series(h.Pods, "and", 2)))
		}
	}
	return words.Series(texts, "and", named)
}

// An allocatedRule is a claim whose devices, allocated already, tie the pod to their nodes.
type allocatedRule struct{ *objection }

func (r *allocatedRule) remedies() []Remedy { return nil }

func (r *allocatedRule) explain(engine.NodeSet) answer.Cause {
	claims, _ := r.cluster.Claims(r.pod.Pod, r.Nodes)
	claim := *at(claims, slices.IndexFunc(claims, func(c devices.Claim) bool { return c.Name == r.Name }))
	c := causef(r.entryField(claim), "its claim %s has its devices already, and %s can use them", r.Name, r.where(r.all.AndNot(r.Nodes)))
	if r.Nodes.Len() < r.all.Len() {
		c.Text = fmt.Sprintf("its claim %s has its devices already, and only %s can use them", r.Name, r.where(r.all.AndNot(r.Nodes)))
	}
	c.Parties = []string{"ResourceClaim " + r.pod.Namespace + "/" + r.Name}
	return c
}

// deviceObstacle returns the rule for a resource claim that stops the pod on every node at once, or nil.
func (d *Diagnosis) deviceObstacle() rule {
	if len(d.pod.Spec.ResourceClaims) == 0 {
		return nil
	}
	if _, rejection := d.cluster.Claims(d.pod.Pod, d.all); rejection != nil {
		return d.rejectedClaim(rejection)
	}
	if failure := d.cluster.Decide(d.pod.Pod).Failure; failure != nil && failure.Err != nil {
		if s := d.shortageOn(d.all); s.Lack == devices.Broken {
			return d.newObstacle("device-selector", d.shortageCause(s, d.all), d.deviceRemedies(s)...)
		}
	}
	return nil
}
