package shadow

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// The scheduler's two kinds of decision.
const (
	binding       = "binding"
	unschedulable = "unschedulable"
)

// A result is what berth makes of a decision.
type result string

const (
	agreed    result = "agreed"    // the node is among the best, or no node fits
	sampled   result = "sampled"   // the node fits, and so did more than the scheduler scores
	raced     result = "raced"     // a change at about that time could account for the difference
	unchecked result = "unchecked" // berth does not model the pod, or could not see the cluster
	disagreed result = "disagreed"
)

// A trial is of one decision.
type trial struct {
	cluster   *engine.Cluster
	pod       *v1.Pod // as it was before the decision
	footprint *footprint
	races     iter.Seq[*trace]
}

// judgeChange judges the decision that a change to a pod shows, if it shows one.
func (s *Shadow) judgeChange(log klog.Logger, at time.Time, listed bool, old, now *object.Pod) {
	if old != nil && (now == nil || now.UID() != old.UID()) {
		delete(s.waiting, old.UID())
		old = nil
	}
	var decision string
	switch {
	case now == nil || old != nil && old.NodeName != "":
		return
	case old == nil:
		if now.NodeName == "" {
			s.waiting[now.UID()] = at
		}
		return
	case now.NodeName != "":
		decision = binding
	case verdictOn(now) != "" && verdictOn(now) != verdictOn(old):
		decision = unschedulable
	default:
		return
	}
	since := s.waiting[now.UID()]
	if s.waiting[now.UID()] = at; decision == binding {
		delete(s.waiting, now.UID())
	}

	t := trial{s.cluster, old.Whole(), footprintOf(old.Shape), s.history.around(now.UID(), since, at)}
	r, why := unchecked, ""
	switch {
	case listed || s.cluster.Unmodelled(t.pod) != "" || kinds.GangOf(t.pod) != "":
	case decision == binding:
		r, why = t.binding(now.NodeName, s.sampleSize(t.pod))
	default:
		r, why = t.unschedulable()
	}
	if r == disagreed && (!s.history.covers(since) || s.lacksFor(t.footprint)) {
		r = unchecked
	}
	if r == disagreed {
		theirs := "bound to " + now.NodeName
		if decision == unschedulable {
			theirs = verdictOn(now)
		}
		log := log.WithValues("pod", klog.KObj(t.pod), "scheduler", theirs, "berth", why)
		if command, err := s.archive.save(s.state, old); err != nil {
			log.Error(err, "berth disagrees with the scheduler, and could not save the cluster")
		} else {
			log.Info("berth disagrees with the scheduler", "reproduce", command)
		}
	}
	s.decisions.WithLabelValues(decision, string(r)).Inc()
}

// lacksFor reports whether something that the scheduler reads for a pod could not be listed.
func (s *Shadow) lacksFor(pod *footprint) bool {
	return slices.ContainsFunc(api.Watched(s.release), func(r *api.Resource) bool {
		return s.state.Unlisted(r) && (pod.claims || !r.AddOn)
	})
}

// sampleSize is how many nodes that fit kube-scheduler finds before it stops looking.
func (s *Shadow) sampleSize(pod *v1.Pod) int {
	var percentage *int32
	if config := s.settings.Scheduler; config != nil {
		percentage = config.PercentageOfNodesToScore
		for _, p := range config.Profiles {
			if ptr.Deref(p.SchedulerName, v1.DefaultSchedulerName) == pod.Spec.SchedulerName {
				percentage = cmp.Or(p.PercentageOfNodesToScore, percentage)
			}
		}
	}
	nodes := s.cluster.Size()
	return max(100, nodes*cmp.Or(int(ptr.Deref(percentage, 0)), max(5, 50-nodes/125))/100)
}

func (t trial) anyRace(matters func(*trace) bool) bool {
	for race := range t.races {
		if matters(race) {
			return true
		}
	}
	return false
}

func (t trial) binding(node string, sample int) (_ result, why string) {
	feasible := t.cluster.Feasible(t.pod)
	if !feasible.Has(node) {
		return t.breach(node)
	}
	best := t.cluster.Ties(t.pod)
	switch {
	case best.Has(node):
		return agreed, ""
	case feasible.Len() > sample:
		return sampled, ""
	}
	touched, everywhere := t.touched()
	if everywhere || touched[node] {
		return raced, ""
	}
	if len(touched) == 0 {
		return disagreed, "it scores higher on " + t.cluster.Decide(t.pod).Node
	}
	// Most scores are scaled by the other nodes that fit, so a rival is sure to have won only if it loses on none.
	results := t.cluster.Trace(t.pod)
	chosen := results[slices.IndexFunc(results, func(r engine.NodeResult) bool { return r.Node == node })]
	for _, rival := range results {
		if !touched[rival.Node] && rival.Total > chosen.Total && losesOnNone(rival, chosen) {
			return disagreed, "it scores higher on " + rival.Node
		}
	}
	return raced, ""
}

func losesOnNone(rival, chosen engine.NodeResult) bool {
	for plugin, score := range chosen.Scores {
		if rival.Scores[plugin] < score {
			return false
		}
	}
	return true
}

// breach judges a binding to a node that does not take the pod. It was a race only if every rule that it breaks was.
func (t trial) breach(node string) (_ result, why string) {
	causes := t.cluster.ObjectionsTo(t.pod, node)
	if len(causes) == 0 { // the node is gone, or the pod was turned down before any was looked at
		if t.anyRace(func(race *trace) bool { return race.what != podMoved && race.reaches(t.footprint) }) {
			return raced, ""
		}
		return disagreed, cmp.Or(t.cluster.Rejection(t.pod), "there is no such node")
	}
	var broken []string
	for _, cause := range causes {
		if !t.anyRace(func(race *trace) bool { return t.excuses(race, cause.Reason, node) }) {
			broken = append(broken, cause.Text())
		}
	}
	if broken == nil {
		return raced, ""
	}
	return disagreed, "it does not fit there: " + strings.Join(broken, ", ")
}

// excuses reports whether a change could have kept the scheduler from seeing a reason against a node.
func (t trial) excuses(race *trace, reason engine.Reason, node string) bool {
	// A scheduler counts its own pods from the moment that it decides, in whatever order their bindings land.
	unseen := race.what != podMoved || !race.ordered || race.pod.scheduler != t.footprint.scheduler
	switch plugin := reason.Plugin(); {
	case race.what == topologyChanged && race.node == node:
		return true
	case plugin == profile.NodeResourcesFit || plugin == profile.NodePorts:
		return race.what == podMoved && race.node == node && unseen
	case reason == engine.PodAntiAffinity || reason == engine.RepelledByRunningPod:
		return unseen && race.reaches(t.footprint)
	case slices.Contains(nodeOnly, plugin):
		return false
	}
	return race.reaches(t.footprint)
}

// nodeOnly are the plugins that read nothing but the pod and the node.
var nodeOnly = []profile.Plugin{profile.NodeUnschedulable, profile.NodeName, profile.TaintToleration, profile.NodeAffinity, profile.NodeDeclaredFeatures}

func (t trial) unschedulable() (_ result, why string) {
	feasible := t.cluster.Feasible(t.pod)
	if feasible.Len() == 0 {
		return agreed, ""
	}
	if touched, everywhere := t.touched(); !everywhere {
		for node := range feasible.All() {
			if !touched[node.Name] {
				return disagreed, "it fits on " + node.Name
			}
		}
	}
	return raced, ""
}

// touched returns the nodes on which the scheduler may have seen the pod's standing otherwise.
func (t trial) touched() (nodes map[string]bool, everywhere bool) {
	nodes = map[string]bool{}
	for race := range t.races {
		switch {
		case race.reaches(t.footprint):
			return nil, true
		case race.node != "":
			nodes[race.node] = true
		case race.what == podMoved && race.pod.scheduler == t.footprint.scheduler:
			return nil, true
		}
	}
	return nodes, false
}
