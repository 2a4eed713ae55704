package why_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

const misspelt = "nodeSelector: {" + zone + ": Zone-A}"

// crowd is many workloads whose node selector is misspelt.
func crowd(n int) (list []string) {
	for i := range n {
		list = append(list, controller("Deployment", fmt.Sprint("lost-", i), "replicas: 1", misspelt))
	}
	return list
}

func triedApart(r *answer.Why) bool {
	return slices.ContainsFunc(r.Assumptions, func(text string) bool { return strings.Contains(text, "by themselves") })
}

func groupOf(t *testing.T, r *answer.Why, workload string) answer.PodGroup {
	t.Helper()
	i := slices.IndexFunc(r.Groups, func(g answer.PodGroup) bool { return g.Workload == workload && g.Status != sim.Placed })
	if i < 0 || len(r.Groups[i].Fixes) == 0 {
		t.Fatalf("%s has no fix", workload)
	}
	return r.Groups[i]
}

func TestEveryTroubleIsFixedAtACostInProportion(t *testing.T) {
	for name, settingOf := range map[string]func(n int) setting{
		"applied": func(n int) setting { return setting{zones(""), crowd(n)} },
		"pending": func(n int) setting {
			s := setting{cluster: zones("")}
			for i := range n {
				s.cluster = append(s.cluster, pod(fmt.Sprint("p", i), "", requests("cpu: 9")))
			}
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			decisions := func(n int) int {
				w, manifests := settingOf(n).load(t)
				r, err := why.Explain(w, manifests, why.Options{})
				must(t, err)
				fixed := slices.DeleteFunc(r.Groups, func(g answer.PodGroup) bool { return len(g.Fixes) == 0 })
				if len(fixed) != n || !triedApart(r) {
					t.Errorf("%d of %d have a fix, assuming %q", len(fixed), n, r.Assumptions)
				}
				return w.Effort().Decisions
			}
			if few, many := decisions(150), decisions(600); many > 6*few {
				t.Errorf("four times the troubles took %d decisions, up from %d", many, few)
			}
		})
	}
}

func TestFixesTriedApartHoldAmongAll(t *testing.T) {
	// The troubled workload that comes first keeps the room that it has got, so the other cannot shrink into that.
	s := setting{zones(""), append(crowd(80),
		controller("Deployment", "hog", "replicas: 4", requests("cpu: 3")+fixture.Apart("hog", host)),
		web(3, requests("cpu: 1200m")),
	)}
	r := s.explain(t, why.Options{})
	for _, workload := range []string{"Deployment/web", "Deployment/lost-0", "Deployment/lost-79"} {
		fix := groupOf(t, r, workload).Fixes[0]
		if n := s.fixed(t, fix).unplaced(t, workload); n > 0 || !triedApart(r) {
			t.Errorf("%q leaves %d pods of %s without a node, assuming %q", fix.Text, n, workload, r.Assumptions)
		}
	}
	if named := s.explain(t, why.Options{Target: &sim.Ref{Namespace: "default", Kind: "Deployment", Name: "web"}}); triedApart(named) {
		t.Errorf("a workload that is named is not tried among all: %q", named.Assumptions)
	}
}

func TestTroubleThatNeedsTheOtherManifestsIsStillFixed(t *testing.T) {
	// Only the Deployment that runs already shows that this is an upgrade.
	old := controller("Deployment", "old", "replicas: 0", "")
	hook := `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}},
  spec: {template: {spec: ` + podSpec("restartPolicy: Never, "+misspelt) + `}}}`
	r := setting{with(zones(""), old), append(crowd(80), old, hook)}.explain(t, why.Options{})
	if fix := groupOf(t, r, "Job/migrate").Fixes[0]; !strings.Contains(fix.Text, "zone-a") || !triedApart(r) {
		t.Errorf("the first fix is %q, assuming %q", fix.Text, r.Assumptions)
	}
}
