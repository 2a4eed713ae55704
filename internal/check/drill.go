package check

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/drill"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// A weakness is a workload's not surviving the loss of some node, or of some zone. Which one
// is left out of it: a change moves pods about, and with them the losses that hurt.
type weakness struct {
	sim.Ref
	zone bool
}

func (k weakness) compare(other weakness) int {
	return cmp.Or(k.Compare(other.Ref), cmp.Compare(k.unit(), other.unit()))
}

// A failure is a weakness at its gravest.
type failure struct {
	disruption.Failure
	loss   disruption.Loss
	losses []string // the names of all that it fails
}

type failures map[weakness]*failure

func (all failures) note(loss disruption.Loss, failed []disruption.Failure) {
	for _, one := range failed {
		key := weakness{one.Ref, loss.Zone}
		f := all[key]
		if f == nil {
			f = &failure{}
			all[key] = f
		}
		if f.losses = append(f.losses, loss.Name); one.Gravity > f.Gravity {
			f.Failure, f.loss = one, loss
		}
	}
}

// drills is the sweep after the change.
type drills struct {
	failures failures
	touched  map[sim.Ref]bool // the workloads that the change applied, or whose pods it moved
	exists   map[sim.Ref]answer.Difference
}

func (c *checker) drillAfter(since sim.Mark) (*drills, error) {
	w := c.world
	after := &drills{failures: failures{}, touched: map[sim.Ref]bool{}, exists: map[sim.Ref]answer.Difference{}}
	for _, e := range w.Since(since) {
		if e.Pod != nil {
			after.touched[e.Pod.Workload.Ref] = true
		}
	}
	changed := byName(c.changed)
	for _, wl := range w.Workloads("") {
		// A budget can decide between a degraded workload and a failed one.
		if changed[wl.Ref] != nil || slices.ContainsFunc(w.Budgets(wl), func(b *sim.Budget) bool { return changed[b.Ref] != nil }) {
			after.touched[wl.Ref] = true
		}
		after.exists[wl.Ref] = c.about(answer.ByDrill, wl.Ref)
	}
	w.NeedAllWorkloads()
	return after, drill.AtRest(w, drill.Options{Allow: c.Allow}, func(player *disruption.Player) {
		losses := player.Losses()
		for i, loss := range losses {
			after.failures.note(loss, player.Failures(loss))
			if c.Progress != nil {
				c.Progress(i+1, len(losses))
			}
		}
	})
}

// fewLosses are all played before the change too, which finds every workload that freed room has saved.
const fewLosses = 500

// compareDrills plays, of a large sweep before the change, only the losses that could tell otherwise:
// for each weakness those that might show it to be old, and those that hit a workload which the change touches.
func (c *checker) compareDrills(after *drills) error {
	before := failures{}
	err := drill.AtRest(c.world, drill.Options{Allow: c.Allow}, func(player *disruption.Player) {
		byName, byNode := map[string]disruption.Loss{}, map[string][]string{}
		losses := player.Losses()
		for _, loss := range losses {
			if len(losses) <= fewLosses {
				before.note(loss, player.Failures(loss))
				continue
			}
			byName[loss.Name] = loss
			for _, node := range loss.Nodes {
				byNode[node] = append(byNode[node], loss.Name)
			}
		}
		// seek plays losses until one shows the weakness to be as grave as that.
		seek := func(key weakness, gravity int, likely []string) {
			wl := c.world.Workload(key.Ref)
			if wl == nil {
				return
			}
			for _, p := range wl.Pods() {
				likely = append(likely, byNode[p.Node]...)
			}
			for _, name := range likely {
				if f := before[key]; f != nil && f.Gravity >= gravity {
					return
				}
				if loss, unplayed := byName[name]; unplayed && loss.Zone == key.zone {
					delete(byName, name)
					before.note(loss, player.Failures(loss))
				}
			}
		}
		for _, key := range slices.SortedFunc(maps.Keys(after.failures), weakness.compare) {
			seek(key, after.failures[key].Gravity, slices.Clone(after.failures[key].losses))
		}
		for _, ref := range slices.SortedFunc(maps.Keys(after.touched), sim.Ref.Compare) {
			if wl := c.world.Workload(ref); wl != nil && !wl.Is(kinds.PerNode) {
				seek(weakness{ref, false}, 1, nil)
				seek(weakness{ref, true}, 1, nil)
			}
		}
	})
	if err != nil && !errors.Is(err, drill.ErrNoNodes) { // the change may bring the first
		return err
	}
	for _, key := range slices.SortedFunc(maps.Keys(before), weakness.compare) {
		if d, exists := after.exists[key.Ref]; exists && after.failures[key] == nil {
			d.Text = "now survives the loss of any " + key.unit()
			c.result.Better = append(c.result.Better, d)
		}
	}
	return c.reportWeaknesses(before, after)
}

func (k weakness) unit() string {
	if k.zone {
		return "zone"
	}
	return "node"
}

// reportWeaknesses says each workload once: one that no longer survives a node seldom survives a zone.
func (c *checker) reportWeaknesses(before failures, after *drills) error {
	var worse []weakness
	for _, key := range slices.SortedFunc(maps.Keys(after.failures), weakness.compare) {
		if was := before[key]; was == nil || was.Gravity < after.failures[key].Gravity {
			worse = append(worse, key)
		}
	}
	worse = slices.CompactFunc(worse, func(a, b weakness) bool { return a.Ref == b.Ref })
	slices.SortStableFunc(worse, func(a, b weakness) int { return cmp.Compare(after.failures[b].Gravity, after.failures[a].Gravity) })
	first := len(c.result.Worse)
	for _, key := range worse {
		f, d := after.failures[key], after.exists[key.Ref]
		verb := "no longer survives"
		if c.world.Workload(key.Ref) == nil {
			verb = "would not survive"
		} else if before[key] != nil {
			verb = "fares worse in"
		}
		d.Text, d.Scenario = fmt.Sprintf("%s the loss of a %s: %s", verb, key.unit(), harm(&f.Impact)), f.loss.Name
		c.result.Worse = append(c.result.Worse, d)
	}
	if len(worse) == 0 {
		return nil
	}
	return c.explainWeaknesses(worse[:min(len(worse), mostFixes)], after.failures, c.result.Worse[first:])
}

func harm(i *answer.Impact) string {
	switch {
	case i.Down:
		return "no pod is left"
	case i.Outage:
		return "all of its pods go at once"
	case i.Stranded > 0:
		return words.Count(i.Stranded, "pod") + " stranded"
	}
	return "whether its pods come back is unchecked"
}

// explainWeaknesses makes the change again, and seeks each cause and fix in the cluster as the loss leaves it.
func (c *checker) explainWeaknesses(keys []weakness, all failures, differences []answer.Difference) error {
	w := c.world
	defer w.Checkpoint()()
	w.Remove(c.removed)
	if _, err := w.Install(c.applied()); err != nil {
		return err
	}
	// To patch the lost nodes, or to add one once they are lost, is no way to survive losing them.
	beforehand := func(fix answer.Fix) bool {
		return len(fix.Changes) > 0 && !slices.ContainsFunc(fix.Changes, func(change answer.Change) bool { return change.Kind == "Node" || change.Create != nil })
	}
	return drill.AtRest(w, drill.Options{Allow: c.Allow}, func(player *disruption.Player) {
		for i, key := range keys {
			d := &differences[i]
			player.Inspect(all[key].loss, key.Ref, func(cause string) {
				d.Cause = cause
				// A fix would be made before the loss. Starting afresh keeps the loss from sticking its rollout.
				var afresh []*object.Manifest
				if wl := w.Workload(key.Ref); wl != nil && wl.Manifest != nil {
					afresh = append(afresh, wl.Manifest)
					w.Delete(wl.Object)
				}
				// It fails only if the workload is gone, as a bare pod is.
				if explained, err := why.Explain(w, afresh, why.Options{Target: &key.Ref, Brief: true}); err == nil {
					advise(d, explained, beforehand)
				}
			})
		}
	})
}
