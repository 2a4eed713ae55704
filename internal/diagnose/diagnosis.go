package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A rule is one thing that turns down some nodes for a pod.
type rule interface {
	base() *objection
	// explain says why it turns down some of the nodes that earlier rules left.
	explain(refused engine.NodeSet) answer.Cause
	remedies() []Remedy
}

// A Key tells a pod's rules apart, and is the same for one rule in any diagnosis.
type Key struct {
	Rule        string // as in [Cause]
	Name        string // of the resource, port, taint, label, claim, quota or field
	Match       string // the values or selector that go with it
	TopologyKey string
	Pod         string // set if the rule is another pod's
}

// An objection is what all rules have in common.
type objection struct {
	*Diagnosis
	engine.Step
	key   Key
	title string // short, for the funnel
	stage stage
}

func (o *objection) base() *objection { return o }

// alone returns the nodes that no other rule turns down.
func (o *objection) alone() engine.NodeSet { return o.Nodes.AndNot(o.refusedTwice) }

// nearest narrows some of the rule's nodes to those that it alone turns down, if there are any.
func (o *objection) nearest(refused engine.NodeSet) engine.NodeSet {
	if alone := refused.And(o.alone()); alone.Len() > 0 {
		return alone
	}
	return refused
}

// A stage orders rules from where a pod may go to what it finds there.
// The last rule that a node meets is the most telling.
type stage int

const (
	choosing stage = iota // the pod's own choice of nodes
	tied                  // by a volume, or to other pods
	barred                // by the node
	crowded               // by what runs there
	uneven
)

// A Diagnosis is what stands in one pod's way. It is good until the World changes.
type Diagnosis struct {
	*Survey
	pod       *sim.Pod
	workload  *sim.Workload
	ungrouped bool // the pod is looked at apart from its gang

	refusedTwice engine.NodeSet
	rules        []rule                  // by stage
	cover        []rule                  // the fewest of them that turn down every node
	victims      map[int32][]*engine.Pod // see victimsAt
}

// Diagnose finds what keeps a pod from a node, or from starting on it.
func (s *Survey) Diagnose(p *sim.Pod) *Diagnosis { return s.diagnose(p, false) }

func (s *Survey) diagnose(p *sim.Pod, ungrouped bool) *Diagnosis {
	d := &Diagnosis{Survey: s, ungrouped: ungrouped, pod: p, workload: p.Workload, victims: map[int32][]*engine.Pod{}}
	if r := d.obstacle(); r != nil {
		d.cover = []rule{r}
		return d
	}
	for _, step := range d.cluster.Objections(p.Pod) {
		d.rules = append(d.rules, d.rulesOf(step)...)
	}
	slices.SortStableFunc(d.rules, func(a, b rule) int { return cmp.Compare(a.base().stage, b.base().stage) })
	d.scarcestFirst()
	var refused engine.NodeSet
	for _, r := range d.rules {
		d.refusedTwice = d.refusedTwice.Or(refused.And(r.base().Nodes))
		refused = refused.Or(r.base().Nodes)
	}
	if d.all.AndNot(refused).Len() > 0 {
		d.cover = []rule{d.plainObstacle("scheduler", cmp.Or(s.world.Message(p), "a node would take it now"))}
		return d
	}
	d.cover = smallestCover(d.rules, d.all)
	return d
}

func (d *Diagnosis) object(step engine.Step, s stage, key Key, title string) *objection {
	return &objection{Diagnosis: d, Step: step, key: key, title: title, stage: s}
}

// objectFor is object under the key that the engine's cause gives.
func (d *Diagnosis) objectFor(step engine.Step, s stage, title string) *objection {
	key := Key{Rule: string(step.Reason.Key()), Name: cmp.Or(step.Name, string(step.Resource)), TopologyKey: step.TopologyKey}
	return d.object(step, s, key, title)
}

func (d *Diagnosis) rulesOf(step engine.Step) []rule {
	var r rule
	switch step.Reason {
	case engine.NotNamed, engine.NodeAffinityMismatch:
		return d.nodeRules()
	case engine.OtherNodeName, engine.AddedAffinityMismatch:
		r = d.newFixedRule(step, "the scheduler's own node affinity", "the scheduler's profile adds a node affinity that rules out %s")
	case engine.FeatureUndeclared:
		r = d.newFixedRule(step, "the node feature "+step.Name, "it needs a kubelet that declares the feature "+step.Name+", which rules out %s")
	case engine.DriverMissing:
		driver := strings.ReplaceAll(step.Name, "%", "%%")
		r = d.newFixedRule(step, "the CSI driver "+step.Name, "its volumes need the CSI driver "+driver+", which is not installed on %s")
	case engine.Cordoned, engine.UntoleratedTaint:
		return d.taintRules(step)
	case engine.PortTaken:
		r = &portRule{d.objectFor(step, crowded, "host port "+step.Name)}
	case engine.TooManyPods:
		r = &podLimitRule{d.objectFor(step, crowded, "the limit on pods")}
	case engine.Insufficient:
		r = &resourceRule{objection: d.objectFor(step, crowded, "free "+string(step.Resource))}
	case engine.SpreadLabelMissing:
		r = &spreadRule{d.objectFor(step, choosing, "the label "+step.TopologyKey+", to spread over")}
	case engine.SpreadSkew:
		r = &spreadRule{d.objectFor(step, uneven, "even spread over "+step.TopologyKey)}
	case engine.PodAffinityUnmet:
		r = d.newAffinityRule(step)
	case engine.PodAntiAffinity:
		r = d.newAntiAffinityRule(step)
	case engine.RepelledByRunningPod:
		r = &repelledRule{objection: d.objectFor(step, crowded, "running pods' anti-affinity by "+step.TopologyKey)}
	case engine.NoDevices, engine.InvalidDevicePool, engine.DeviceSearchTimedOut:
		r = d.newDeviceRule(step)
	case engine.ClaimElsewhere:
		r = &allocatedRule{d.objectFor(step, tied, "the place of the devices of claim "+step.Name)}
	default:
		r = d.newVolumeRule(step)
	}
	return []rule{r}
}

// smallestCover returns the fewest rules that together turn down all nodes, and of
// those the earliest. Past a few rules it settles for a set with none to spare.
func smallestCover(rules []rule, all engine.NodeSet) []rule {
	const mostRules, mostChosen = 20, 3
	var choose func(from []rule, left engine.NodeSet, n int) []rule
	choose = func(from []rule, left engine.NodeSet, n int) []rule {
		for i, r := range from {
			still := left.AndNot(r.base().Nodes)
			if still.Len() == 0 {
				return []rule{r}
			}
			if n > 1 {
				if rest := choose(from[i+1:], still, n-1); rest != nil {
					return append([]rule{r}, rest...)
				}
			}
		}
		return nil
	}
	for n := 1; n == 1 || n <= mostChosen && len(rules) <= mostRules; n++ {
		if cover := choose(rules, all, n); cover != nil {
			return cover
		}
	}

	// Small rules get the first chance to prove needless.
	bySize := slices.SortedStableFunc(slices.Values(rules), func(a, b rule) int { return cmp.Compare(a.base().Nodes.Len(), b.base().Nodes.Len()) })
	later := make([]engine.NodeSet, len(bySize)+1)
	for i, r := range slices.Backward(bySize) {
		later[i] = later[i+1].Or(r.base().Nodes)
	}
	needed, left := map[rule]bool{}, all
	for i, r := range bySize {
		if left.AndNot(later[i+1]).Len() > 0 {
			needed[r], left = true, left.AndNot(r.base().Nodes)
		}
	}
	return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !needed[r] })
}

// Pod is the one diagnosed.
func (d *Diagnosis) Pod() *sim.Pod { return d.pod }

// Signature is the same for pods that the same rules block.
func (d *Diagnosis) Signature() string {
	keys := make([]Key, len(d.cover))
	for i, r := range d.cover {
		keys[i] = r.base().key
	}
	return fmt.Sprintf("%s %q", d.pod.Status, keys)
}

// Refusals counts the nodes that each rule turns down.
func (d *Diagnosis) Refusals() map[Key]int {
	refusals := map[Key]int{}
	for _, r := range slices.Concat(d.rules, d.cover) {
		refusals[r.base().key] = r.base().Nodes.Len()
	}
	return refusals
}

// causes explains the cover, the most telling rule first.
func (d *Diagnosis) causes() []answer.Cause { return d.causesOf(d.cover, d.all) }

func (d *Diagnosis) causesOf(rules []rule, left engine.NodeSet) []answer.Cause {
	var causes, surprises, asides []answer.Cause
	for _, r := range rules {
		c := r.explain(left.And(r.base().Nodes))
		c.Rule, left = r.base().key.Rule, left.AndNot(r.base().Nodes)
		d.attribute(r, &c)
		// A full node is no news beside the rule that sent every replica there.
		if affinity, ok := r.(*affinityRule); ok && affinity.selectsItself() {
			surprises = append(surprises, c)
		} else if aside, ok := r.(interface{ incidental() bool }); ok && aside.incidental() {
			asides = append(asides, c)
		} else {
			causes = append(causes, c)
		}
	}
	slices.Reverse(causes)
	return slices.Concat(surprises, causes, asides)
}

// Explain returns the smallest set of rules that blocks the pod on its own, the most telling
// first, with the rollout or preemption policy that keeps it from getting past them.
func (d *Diagnosis) Explain() (causes []answer.Cause, notes []string) {
	causes = d.causes()
	more, notes := d.roomCauses()
	causes = slices.Insert(causes, 1+max(0, slices.IndexFunc(causes, func(c answer.Cause) bool { return c.Rule == string(engine.Insufficient.Key()) })), more...)
	if c, ok := d.orderCause(); ok {
		causes = slices.Insert(causes, 0, c)
	}
	if c, ok := d.preemptionCause(); ok {
		causes = slices.Insert(causes, 1, c)
	} else if note := d.preemptionNote(); note != "" {
		notes = append(notes, note)
	}
	if c, ok := d.rolloutCause(); ok {
		causes = slices.Insert(causes, 0, c)
	}
	for _, r := range d.cover {
		if r, ok := r.(interface{ note() string }); ok {
			if note := r.note(); note != "" {
				notes = append(notes, note)
			}
		}
	}
	if d.pod.Status == sim.Pending && !d.workload.Is(kinds.PerNode) {
		notes = append(notes, d.poolNotes()...)
	}
	for i := range causes {
		d.locate(&causes[i])
	}
	return causes, notes
}

// LastResorts are notes that would do harm while any fix exists.
func (d *Diagnosis) LastResorts() (notes []string) {
	for _, r := range d.cover {
		if r, ok := r.(*volumeRule); ok && r.Reason.Key() == engine.VolumeAffinityMismatch.Key() {
			notes = append(notes, fmt.Sprintf("a volume cannot move; if its data can go, delete claim %s and make it again from a class with volumeBindingMode: WaitForFirstConsumer", r.Name))
		}
	}
	return notes
}

// locate adds the file and line of a cause's field.
func (d *Diagnosis) locate(c *answer.Cause) {
	if c.Field == "" {
		return
	}
	field, m := d.world.Locate(d.workload, c.Field)
	if c.Field = field; m != nil {
		c.File, c.Line = m.File, m.LineOf(c.Field)
	}
}

// Funnel counts the nodes that each rule takes from those that the earlier ones left.
func (d *Diagnosis) Funnel() []answer.Stage {
	var stages []answer.Stage
	left := d.all
	for _, r := range d.rules {
		o, before := r.base(), left.Len()
		if left = left.AndNot(o.Nodes); left.Len() < before {
			stages = append(stages, answer.Stage{Rule: o.key.Rule, Text: o.title, Removed: before - left.Len(), Left: left.Len()})
		}
	}
	return stages
}

// Remedies are all that might get the pod past a rule of the cover, those for the most telling rule first.
func (d *Diagnosis) Remedies() []Remedy {
	const mostRules = 8
	remedies := slices.Concat(d.rolloutRemedies(), d.orderRemedies(), d.priorityRemedies())
	for _, r := range slices.Backward(d.cover[max(0, len(d.cover)-mostRules):]) {
		for _, m := range r.remedies() {
			m.Subject = cmp.Or(m.Subject, r.base().key)
			remedies = append(remedies, m)
		}
	}
	if len(d.rules) > 0 && !d.workload.Is(kinds.PerNode) || d.all.Len() == 0 {
		remedies = append(remedies, MoreNodes())
	}
	return d.ontoResources(append(remedies, d.fewerReplicas()...))
}

// specField is the path of a field of the pod's spec within its workload.
func (d *Diagnosis) specField(name string, more ...string) *field.Path {
	return d.workload.SpecPath().Child(name, more...)
}

// written is the pod's spec before admission added to it, where that is known.
func (d *Diagnosis) written() *v1.PodSpec {
	if template := d.workload.Template(); template != nil {
		return &template.Spec
	}
	return &d.pod.Spec
}

// A fixedRule is one that no change to the workload can move.
type fixedRule struct {
	*objection
	format string // takes the nodes
}

func (d *Diagnosis) newFixedRule(step engine.Step, title, format string) rule {
	return &fixedRule{d.objectFor(step, choosing, title), format}
}

func (r *fixedRule) explain(refused engine.NodeSet) answer.Cause {
	return causef(nil, r.format, r.where(refused))
}

func (r *fixedRule) remedies() []Remedy { return nil }
