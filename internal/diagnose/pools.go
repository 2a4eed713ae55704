package diagnose

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/words"
)

// poolNotes says what keeps each pool from adding a node for the pod. Pools with one reason share a note.
func (d *Diagnosis) poolNotes() (notes []string) {
	const mostNotes, mostNames = 8, 4
	set := d.world.Pools()
	var reasons, unseen []string
	names := map[string][]string{}
	for _, o := range set.Obstacles(d.world.Engine(), d.pod.Pod, d.world.DaemonSetPods()) {
		if o.Kind == autoscale.Unseen {
			unseen = append(unseen, fmt.Sprintf("%s (up to %d)", o.Pool, o.Most))
			continue
		}
		reason := obstacleText(&o)
		if names[reason] == nil {
			reasons = append(reasons, reason)
		}
		names[reason] = append(names[reason], o.Pool)
	}
	if set.Grows() && len(unseen) == 0 {
		notes = append(notes, "no autoscaler will help: no pool that can grow would get a node that takes it")
	}
	for i, reason := range reasons {
		if i == mostNotes {
			notes = append(notes, "other pools have "+words.Count(len(reasons)-i, "more reason"))
			break
		}
		notes = append(notes, fmt.Sprintf("%s %s: %s", words.Plural(len(names[reason]), "pool", "pools"), words.List(names[reason], mostNames), reason))
	}
	if len(unseen) > 0 {
		notes = append(notes, fmt.Sprintf("cluster-autoscaler has %s at zero, with no node for berth to copy: %s. Such a group grows only if its tags or settings "+
			"declare each label and resource that the pod asks for; describe it in a pool file to check", words.Count(len(unseen), "group"), words.List(unseen, mostNames)))
	}
	return notes
}

func obstacleText(o *autoscale.Obstacle) string {
	const mostValues = 6
	switch o.Kind {
	case autoscale.Requirement:
		if len(o.Values) == 0 {
			return fmt.Sprintf("no new node would have `%s` as the pod requires it", o.Key)
		}
		return fmt.Sprintf("new nodes have `%s` %s, which the pod rules out", o.Key, words.Series(o.Values, "or", mostValues))
	case autoscale.UnknownLabel:
		return fmt.Sprintf("the pod requires the label `%s`, which the pool does not define", o.Key)
	case autoscale.NotSelected:
		return fmt.Sprintf("only for pods that select `%s` %s", o.Key, words.Series(o.Values, "or", mostValues))
	case autoscale.Tainted:
		return fmt.Sprintf("the pod does not tolerate the taint `%s`", o.Taint.ToString())
	case autoscale.AtLimit:
		if o.Resource == "nodes" {
			return "no more nodes that would do, under a maximum of " + words.Number(int(o.Most))
		}
		return fmt.Sprintf("a node for the pod would pass the limit of %s on %s", words.Quantity(o.Resource, o.Most), o.Resource)
	case autoscale.TooSmall:
		if o.Resource == v1.ResourcePods {
			return "DaemonSets alone would fill a new node"
		}
		return fmt.Sprintf("the pod needs %s of %s, and a new node that would otherwise do has at most %s beside its DaemonSet pods",
			amountText(o.Resource, o.Need), o.Resource, amountText(o.Resource, o.Most))
	case autoscale.TooFewValues:
		return fmt.Sprintf("`minValues` needs %d values of `%s`, and the pod leaves fewer", o.Need, o.Key)
	case autoscale.NoMachines:
		if len(o.Values) > 0 {
			return fmt.Sprintf("berth knows no %s that meets the pool's requirements; describe the type with --machines", words.Series(o.Values, "or", mostValues))
		}
		return "berth knows no machine type and zone that meet the pool's requirements; --machines adds types"
	case autoscale.InVain:
		return refusalText(o) + "; Karpenter does not check that, and would keep launching nodes in vain"
	case autoscale.Barred:
		return "the nodes that it could add are of the kind that was lost"
	case autoscale.Expendable:
		return fmt.Sprintf("cluster-autoscaler adds no node for a pod of priority below %d", o.Need)
	}
	return refusalText(o)
}

func refusalText(o *autoscale.Obstacle) string {
	if o.Cause.Reason == engine.TooManyVolumes {
		return fmt.Sprintf("even an empty node attaches only %d volumes of %s", o.Most, o.Cause.Name)
	}
	return fmt.Sprintf("even an empty node would refuse the pod (%s)", o.Cause.Text())
}
