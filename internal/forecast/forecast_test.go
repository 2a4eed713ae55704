package forecast_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func mustMake(t testing.TB, w *sim.World, manifests []*object.Manifest, options forecast.Options) *answer.Plan {
	t.Helper()
	result, err := forecast.Make(w, manifests, options)
	if err != nil {
		t.Fatal(err)
	}
	return &result.Plan
}

func printed(t *testing.T, result *answer.Plan) string {
	var b strings.Builder
	if err := report.JSON(&b, result); err != nil {
		t.Fatal(err)
	}
	if err := report.Plan(&b, result, "berth why"); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func shuffled[T any](dice *rand.Rand, list []T) []T {
	list = slices.Clone(list)
	dice.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

func TestShuffledInputGivesTheSameBytes(t *testing.T) {
	for seed := range uint64(fixture.Count(t, "BERTH_STORIES", 60)) {
		story, dice := wt.RandomStory(seed), rand.New(rand.NewPCG(seed, 2))
		options := forecast.Options{Trace: true, Replays: new(3)}
		both := func() string {
			snapshot := wt.Snapshot(t, story.Cluster...)
			snapshot.Objects, snapshot.Pods = shuffled(dice, snapshot.Objects), shuffled(dice, snapshot.Pods)
			w := wt.Load(t, snapshot)
			first := printed(t, mustMake(t, w, wt.Manifests(t, shuffled(dice, story.First)...), options))
			wt.Install(t, w, shuffled(dice, story.First)...)
			return first + printed(t, mustMake(t, w, wt.Manifests(t, shuffled(dice, story.Second)...), options))
		}
		if diff := cmp.Diff(both(), both()); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}

func TestReplayFindsEachEqualNodeAndNoOther(t *testing.T) {
	w := wt.World(t, fixture.Node{Name: "n0", Zone: "a"}.String(), fixture.Node{Name: "n1", Zone: "a"}.String(), fixture.Node{Name: "n2", Zone: "a"}.String(), fixture.Node{Name: "small", Zone: "a", CPU: 2}.String())
	manifests := wt.Manifests(t, fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 1, Millicores: 1000}.String())
	seen := map[string]bool{}
	for seed := range uint64(30) {
		undo := w.Checkpoint()
		w.Shuffle(seed)
		result, err := forecast.Make(w, manifests, forecast.Options{Replays: new(0)})
		undo()
		if err != nil {
			t.Fatal(err)
		}
		seen[result.Pods[0].Node] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, []string{"n0", "n1", "n2"}) {
		t.Errorf("the pod went to %v", got)
	}
}

func BenchmarkPlan(b *testing.B) {
	w := wt.Load(b, wt.Fleet(5000))
	for _, replicas := range []int{10, 500, 5000} {
		b.Run(fmt.Sprint(replicas), func(b *testing.B) {
			manifests := wt.Manifests(b, fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: replicas, Millicores: 500, Pod: fixture.Spread("web", fixture.Zone)}.String())
			for b.Loop() {
				mustMake(b, w, manifests, forecast.Options{})
			}
		})
	}
}
