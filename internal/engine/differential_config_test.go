package engine_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// A configuration that worked for kube-scheduler must work for berth, and one that it refuses must not be guessed at.
func TestEngineAcceptsTheProfilesThatKubeSchedulerDoes(t *testing.T) {
	c := kubetest.New(t)
	args := func(plugin, args string) string {
		return "{pluginConfig: [{name: " + plugin + ", args: {" + args + "}}]}"
	}
	strategy := func(fields string) string { return args("NodeResourcesFit", "scoringStrategy: {"+fields+"}") }
	shape := func(points string) string {
		return strategy("type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [" + points + "]}")
	}
	constraints := func(list string) string {
		return args("PodTopologySpread", "defaultingType: List, defaultConstraints: ["+list+"]")
	}
	const byZone = "{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}"

	verdicts := map[bool]int{}
	for _, profiles := range []string{
		"{}",
		"{schedulerName: a}, {schedulerName: b}",
		"{schedulerName: a}, {schedulerName: a}",
		"{schedulerName: a}, {}",
		"{percentageOfNodesToScore: 50}",
		"{percentageOfNodesToScore: 101}",
		"{plugins: {multiPoint: {enabled: [{name: Unheard}]}}}",
		"{plugins: {multiPoint: {disabled: [{name: Unheard}]}}}",
		"{plugins: {multiPoint: {disabled: [{name: '*'}]}}}",
		"{plugins: {multiPoint: {disabled: [{name: '*'}], enabled: [{name: PrioritySort}, {name: DefaultBinder}]}}}",
		"{plugins: {multiPoint: {enabled: [{name: NodeDeclaredFeatures}]}}}",
		"{plugins: {multiPoint: {enabled: [{name: GangScheduling}]}}}",
		"{plugins: {multiPoint: {enabled: [{name: DynamicResources}]}}}",
		"{plugins: {score: {enabled: [{name: DynamicResources}]}}}",
		"{plugins: {multiPoint: {enabled: [{name: EBSLimits}, {name: GCEPDLimits}, {name: AzureDiskLimits}, {name: CinderLimits}]}}}",
		args("VolumeBinding", "shape: [{utilization: 0, score: 0}]"),
		"{plugins: {bind: {disabled: [{name: '*'}]}}}",
		"{plugins: {queueSort: {disabled: [{name: '*'}]}}}",
		"{plugins: {score: {disabled: [{name: '*'}], enabled: [{name: NodeResourcesFit, weight: 5}]}}}",
		"{plugins: {score: {enabled: [{name: NodePorts}]}}}",
		"{plugins: {score: {enabled: [{name: ImageLocality}, {name: ImageLocality}]}}}",
		"{plugins: {score: {enabled: [{name: ImageLocality, weight: 0}]}}}",
		"{plugins: {filter: {enabled: [{name: ImageLocality}]}}}",
		"{plugins: {preScore: {disabled: [{name: '*'}]}, score: {disabled: [{name: '*'}]}}}",
		"{plugins: {postFilter: {disabled: [{name: DefaultPreemption}]}}}",
		"{pluginConfig: [{name: InterPodAffinity, args: {}}, {name: InterPodAffinity, args: {}}]}",
		args("InterPodAffinity", "hardPodAffinityWeight: 100"),
		args("InterPodAffinity", "hardPodAffinityWeight: 101"),
		args("InterPodAffinity", "hardPodAffinityWeigth: 5"),
		args("InterPodAffinity", "kind: InterPodAffinityArgs, apiVersion: kubescheduler.config.k8s.io/v1"),
		args("DefaultPreemption", "minCandidateNodesPercentage: 0, minCandidateNodesAbsolute: 5"),
		args("DefaultPreemption", "minCandidateNodesPercentage: 0, minCandidateNodesAbsolute: 0"),
		args("VolumeBinding", "bindTimeoutSeconds: 30"),
		args("VolumeBinding", "bindTimeoutSeconds: -1"),
		args("DynamicResources", "filterTimeout: 10s"),
		args("NodeResourcesFit", "ignoredResourceGroups: [example.com]"),
		args("NodeResourcesFit", "ignoredResourceGroups: [example.com/gpu]"),
		args("NodeResourcesBalancedAllocation", "resources: [{name: cpu}, {name: memory}]"),
		args("NodeResourcesBalancedAllocation", "resources: [{name: cpu, weight: 2}]"),
		args("NodeResourcesBalancedAllocation", "resources: [{name: cpu}, {name: cpu}]"),
		args("NodeAffinity", "addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}"),
		args("PodTopologySpread", "defaultConstraints: ["+byZone+"]"),
		args("PodTopologySpread", "defaultingType: Other"),
		strategy("type: MostAllocated"),
		strategy("type: Fullest"),
		strategy("resources: [{name: cpu}]"),
		strategy("type: MostAllocated, resources: [{name: cpu, weight: 101}]"),
		shape("{utilization: 0, score: 0}, {utilization: 100, score: 10}"),
		shape("{utilization: 50, score: 0}, {utilization: 50, score: 10}"),
		shape("{utilization: 0, score: 11}"),
		shape(""),
		constraints(""),
		constraints(byZone),
		constraints(byZone + ", " + byZone),
		constraints("{topologyKey: zone, maxSkew: 0, whenUnsatisfiable: DoNotSchedule}"),
		constraints("{topologyKey: zone, maxSkew: 1}"),
		constraints("{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}"),
	} {
		var config configv1.KubeSchedulerConfiguration
		kubetest.Must(t, yaml.UnmarshalStrict([]byte("profiles: ["+profiles+"]"), &config))
		path, err := c.WriteSchedulerConfig(&config)
		kubetest.Must(t, err)
		// It writes its configuration out, and ends, once it has built every plugin.
		out, theirs := exec.CommandContext(t.Context(), filepath.Join(c.Bin, "kube-scheduler"),
			"--config", path, "--secure-port=0", "--write-config-to", os.DevNull).CombinedOutput()
		verdicts[theirs == nil]++
		if _, ours := profile.NewConfig(&config, c.Release(t)); (ours == nil) != (theirs == nil) {
			t.Errorf("%s\nberth: %v\nkube-scheduler: %v\n%s", profiles, ours, theirs, out)
		}
	}
	if len(verdicts) < 2 {
		t.Errorf("kube-scheduler gave one verdict on everything: %v", verdicts)
	}
}
