package lint

import (
	"encoding/json"
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

const kindBudget = "PodDisruptionBudget"

// putAsCurrent stores a budget of a retired API version, whose fields are those of
// today's, so that its workload is not said to have none. It reports whether it could.
func putAsCurrent(w *sim.World, m *object.Manifest) bool {
	budget := &policyv1.PodDisruptionBudget{}
	if json.Unmarshal(m.JSON(), budget) != nil {
		return false
	}
	budget.Namespace = sim.RefOf(m.Object).Namespace
	_, err := w.Put(budget)
	return err == nil
}

// checkHasBudget looks for replicas under no budget, or under several.
func (l *linter) checkHasBudget(s *subject) {
	switch {
	case len(s.budgets) == 0 && s.replicated() && !s.OperatorHasBudgets() && !l.world.Unlisted(api.PodDisruptionBudgets):
		l.raise(s, complaint{missingBudget, answer.Note, replicasPath,
			fmt.Sprintf("no PodDisruptionBudget covers it, so drains may evict %s at once", words.All(s.Replicas, "replica")), s.helpToSelectOwn("add one with `maxUnavailable: 1`")})
	case len(s.budgets) > 1 && s.drained():
		var names []string
		for _, b := range s.budgets {
			names = append(names, b.Name)
		}
		l.raise(s, complaint{budgetBlocksDrain, answer.Error, s.LabelsPath(),
			fmt.Sprintf("%d budgets cover its pods (%s), and the API server refuses to evict a pod that has more than one", len(names), words.List(names, 4)),
			"narrow their selectors, or remove all but one"})
	}
}

// drained reports whether a drain must evict its pods, and cannot wait for them to finish.
func (s *subject) drained() bool {
	return s.Replicas > 0 && !s.daemon() && !s.Is(kinds.Batch)
}

// checkBudgets looks for budgets that allow no eviction even when all their pods are ready.
func (l *linter) checkBudgets() {
	covered := map[*sim.Budget][]*subject{}
	for _, s := range l.subjects {
		for _, b := range s.budgets {
			covered[b] = append(covered[b], s)
		}
	}
	for _, b := range l.world.BudgetsIn("") {
		file := l.files[b.Ref]
		shown := l.shows(b.Namespace, file)
		v, ok := l.checkBudget(b, covered[b])
		if !ok {
			continue
		}
		if owner := metav1.GetControllerOf(b.Object); owner != nil && v.rule == budgetBlocksDrain {
			v.help = fmt.Sprintf("the operator of %s/%s writes this budget: give that more replicas, or change its budget there", owner.Kind, owner.Name)
		}
		if shown {
			l.out.add(v.about(b.Ref, file), ignored(b.Object, v.rule))
			continue
		}
		for _, s := range covered[b] {
			if s.shown && !ignored(b.Object, v.rule) {
				l.raise(s, complaint{v.rule, v.severity, replicasPath, fmt.Sprintf("under %s, %s", b.Ref, v.text), v.help})
			}
		}
	}
}

func (l *linter) checkBudget(b *sim.Budget, covered []*subject) (complaint, bool) {
	now, path := b.Status(), field.NewPath("spec")
	if len(covered) == 0 {
		return complaint{selectorMatchesNothing, answer.Note, path.Child("selector"), "the budget covers no pod that berth knows of",
			"select the labels of a pod template in its namespace"}, now.ExpectedPods == 0 && now.CurrentHealthy == 0
	}
	var workloads []*sim.Workload
	var names []string
	for _, s := range covered {
		if s.drained() || s.daemon() {
			workloads, names = append(workloads, s.Workload), append(names, s.String())
		}
	}
	// A budget that allows an eviction today covers pods that were labelled as they ran.
	best := b.StatusAtBest(workloads)
	if !slices.ContainsFunc(covered, (*subject).drained) || best.DisruptionsAllowed > 0 || now.DisruptionsAllowed > 0 {
		return complaint{}, false
	}
	// Without the cluster's pods, the budget may cover pods that are not in sight.
	v := complaint{rule: budgetBlocksDrain, severity: errorIf(l.complete), at: path, help: "use `maxUnavailable: 1`"}
	pods := fmt.Sprintf("%s of %s", words.Count(int(best.CurrentHealthy), "pod"), words.List(names, 3))
	switch spec := &b.Object.Spec; {
	case spec.MinAvailable == nil && spec.MaxUnavailable == nil:
		v.text = "neither minAvailable nor maxUnavailable is set for the " + pods
	case best.ExpectedPods == 0:
		v.text = fmt.Sprintf("the share of the %s cannot be worked out, since not all have a controller with a number of replicas", pods)
		v.help = "give minAvailable as a number of pods"
	case spec.MaxUnavailable != nil:
		v.at, v.text = path.Child("maxUnavailable"), fmt.Sprintf("maxUnavailable is %s for the %s", spec.MaxUnavailable, pods)
	default:
		v.at, v.text = path.Child("minAvailable"), fmt.Sprintf("minAvailable is %s for the %s", spec.MinAvailable, pods)
		if spec.MinAvailable.StrVal != "" {
			v.text += fmt.Sprintf(", which rounds up to %d", best.DesiredHealthy)
		}
		v.help += " in its place, or run more replicas"
	}
	v.text += ": no eviction is ever allowed, and a drain waits for ever"
	return v, true
}
