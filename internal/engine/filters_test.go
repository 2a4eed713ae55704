package engine

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/profile"
)

func TestEveryFilterIsComplete(t *testing.T) {
	var gives profile.PluginSet
	for r, row := range reasons {
		if row.key == "" || row.text == "" || filters[row.plugin].filter == nil {
			t.Errorf("reason %d needs a key, a text, and a plugin that has a filter", r)
		}
		if Reason(r).Curable() && filters[row.plugin].dryRun == nil {
			t.Errorf("eviction could cure %q, but %s has no part in preemption", row.key, row.plugin)
		}
		gives |= profile.Plugins(row.plugin)
	}
	for plugin := range profile.PluginCount {
		if profile.Default.BuiltIn.FilterRank[plugin] == 0 || plugin == profile.DynamicResources { // Unmodelled turns its pods away
			continue
		}
		f := filters[plugin]
		if f.prepare == nil || f.filter == nil || f.curedBy == 0 || !gives.Has(plugin) {
			t.Errorf("%s needs prepare, filter, an event that cures it, and a reason", plugin)
		}
		if h := f.dryRun; h != nil && (h.reset == nil || h.move == nil || h.check == nil) {
			t.Errorf("%s needs reset, move and check for its dry run", plugin)
		}
		if f.dryRun != nil && f.curedBy&(DepartureEvents(&v1.PodSpec{Volumes: make([]v1.Volume, 1)})|MatchLeft) == 0 {
			t.Errorf("%s minds the pods on a node, but waits for none to leave", plugin)
		}
	}
}
