package why_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// Each of these is a rule that a random setting can be built with or without, and words of the cause that cites it.
var marks = map[string]struct{ rule, words string }{
	"pool":     {"node-selector", "pool="},
	"disk":     {"node-selector", "disk="},
	"zones":    {"node-affinity", "node affinity"},
	"spot":     {"taint", "spot"},
	"reserved": {"taint", "reserved"},
	"cordon":   {"cordon", ""},
	"cpu":      {"resources", " cpu"},
	"memory":   {"resources", " memory"},
	"port":     {"host-port", ""},
	"near":     {"pod-affinity", ""},
	"apart":    {"pod-anti-affinity", ""},
	"repelled": {"repelled", ""},
	"spread":   {"spread", ""},
	"volume":   {"volume-location", ""},
}

// randomSetting builds the same cluster and workload for a seed, with only the rules that are on.
func randomSetting(seed uint64, replicas int, on []string) setting {
	dice := rand.New(rand.NewPCG(seed, 1))
	pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	sometimes := func(text string) string { return pick(text, "", "") }
	given := func(rule, text string) string {
		if slices.Contains(on, rule) {
			return text
		}
		return ""
	}
	anyZone := func() string { return pick("zone-a", "zone-b", "zone-c") }

	s := setting{cluster: boundVolume(zone, anyZone())}
	for i := range 2 + dice.IntN(7) {
		name := fmt.Sprint("n", i)
		taints := given("spot", sometimes("{key: spot, effect: NoSchedule}, ")) + given("reserved", sometimes("{key: reserved, effect: NoExecute}"))
		s.cluster = append(s.cluster,
			node(name, fmt.Sprintf("%s: %s, pool: %s, disk: %s", zone, anyZone(), pick("general", "batch"), pick("ssd", "hdd")),
				given("cordon", sometimes("unschedulable: true, "))+"taints: ["+taints+"]"),
			pod("on-"+name, "app: "+pick("db", "cache", "web", "other"), fmt.Sprintf(
				"nodeName: %s, containers: [{name: main, image: app, resources: {requests: {cpu: %d, memory: %dGi}}, ports: [%s]}], %s",
				name, dice.IntN(4), dice.IntN(14), sometimes("{containerPort: 9000, hostPort: 9000}"),
				given("repelled", sometimes(fixture.Affinity(fixture.Without(fixture.Term("tier: front", host))))))))
	}
	affinities := slices.DeleteFunc([]string{
		given("zones", fixture.OnNodes(fixture.Is(zone, pick("In", "NotIn"), anyZone()))),
		given("near", fixture.With(fixture.Term("app: db", pick(host, zone)))),
		given("apart", fixture.Without(fixture.Term("app: "+pick("cache", "web"), pick(host, zone)))),
	}, func(part string) bool { return part == "" })
	s.manifests = []string{web(replicas, fmt.Sprintf(
		"containers: [{name: main, image: app, resources: {requests: {%s%s}}, ports: [%s]}], nodeSelector: {%s%s}, %s, %s%s",
		given("cpu", "cpu: "+pick("1", "2", "2500m", "5")+", "), given("memory", "memory: "+pick("2Gi", "6Gi", "12Gi")),
		given("port", "{containerPort: 9000, hostPort: 9000}"),
		given("pool", "pool: "+pick("general", "batch", "genral")+", "), given("disk", "disk: "+pick("ssd", "ssd", "nvme")),
		fixture.Affinity(affinities...), given("volume", mountsData),
		// By default a spread counts only the nodes that other rules select, and so could not be taken alone.
		given("spread", fixture.Spread("web", zone, "nodeAffinityPolicy: Ignore"))))}
	return s
}

func randomRules(seed uint64) []string {
	dice := rand.New(rand.NewPCG(seed, 2))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(marks)), func(string) bool { return dice.IntN(5) > 1 })
}

// eachBlocked runs a check on the random settings that leave a pod without a node. BERTH_WHY_SEEDS sets how many are drawn.
func eachBlocked(t *testing.T, replicas func(seed uint64) int, check func(t *testing.T, seed uint64, s setting, g answer.PodGroup)) {
	seeds, blocked := fixture.Count(t, "BERTH_WHY_SEEDS", 100), 0
	for seed := range uint64(seeds) {
		s := randomSetting(seed, replicas(seed), randomRules(seed))
		if r := s.explain(t, why.Options{}); r.Summary.Pending > 0 {
			blocked++
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { check(t, seed, s, r.Groups[0]) })
		}
	}
	if blocked < seeds/3 {
		t.Errorf("only %d of %d settings block a pod", blocked, seeds)
	}
}

func TestCitedRulesBlockAloneAndNoneIsNeedless(t *testing.T) {
	eachBlocked(t, func(uint64) int { return 1 }, func(t *testing.T, seed uint64, _ setting, g answer.PodGroup) {
		var cited []string
		for _, c := range g.Causes {
			if strings.HasPrefix(c.Text, "it also needs") { // which is said although the first resource is enough
				continue
			}
			before := len(cited)
			for name, mark := range marks {
				// A contradiction's sentence names its rivals too, so a selector goes by its field.
				if c.Rule == mark.rule && (c.Rule == "node-selector" && strings.HasSuffix(c.Field, "["+name+"]") || c.Rule != "node-selector" && strings.Contains(c.Text, mark.words)) {
					cited = append(cited, name)
				}
			}
			if len(cited) != before+1 {
				t.Fatalf("cannot tell which rule is meant by %+v", c)
			}
		}
		if randomSetting(seed, 1, cited).unplaced(t, g.Workload) == 0 {
			t.Errorf("%q do not block the pod alone", cited)
		}
		for i, name := range cited {
			if randomSetting(seed, 1, slices.Delete(slices.Clone(cited), i, i+1)).unplaced(t, g.Workload) > 0 {
				t.Errorf("of %q, %s is needless", cited, name)
			}
		}
		if last := g.Funnel[len(g.Funnel)-1]; last.Left != 0 {
			t.Errorf("the funnel ends with %+v", last)
		}
	})
}

func TestEveryFixPlacesTheWorkload(t *testing.T) {
	blocked, fixed := 0, 0
	eachBlocked(t, func(seed uint64) int { return 1 + int(seed%4) }, func(t *testing.T, _ uint64, s setting, g answer.PodGroup) {
		if blocked++; len(g.Fixes) == 0 {
			t.Logf("no fix for %v", g.Causes)
			return
		}
		if fixed++; g.Fixes[0].BreaksIsolation {
			t.Errorf("the first fix breaks isolation: %s", g.Fixes[0].Text)
		}
		for _, fix := range g.Fixes {
			if n := s.fixed(t, fix).unplaced(t, g.Workload); n > 0 {
				t.Errorf("%q leaves %d pods without a node", fix.Text, n)
			}
		}
	})
	if t.Logf("%d of %d have a fix", fixed, blocked); fixed < blocked*3/4 {
		t.Errorf("only %d of %d blocked workloads get a fix", fixed, blocked)
	}
}

func TestAnswerDependsOnNeitherOrderNorEarlierQuestions(t *testing.T) {
	for seed := range uint64(10) {
		s := randomSetting(seed, 3, randomRules(seed))
		want := s.explain(t, why.Options{})
		slices.Reverse(s.cluster)
		w, manifests := s.load(t)
		for range 2 {
			got, err := why.Explain(w, manifests, why.Options{})
			must(t, err)
			if !reflect.DeepEqual(want, got) {
				t.Fatalf("seed %d:\n%s", seed, cmp.Diff(want, got))
			}
		}
	}
}
