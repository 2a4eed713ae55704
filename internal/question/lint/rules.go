package lint

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nearmiss"
)

const (
	refused                   = "refused"
	impossibleSelector        = "impossible-selector"
	nonIntegerBound           = "non-integer-bound"
	noMatchingNode            = "no-matching-node"
	deadPreference            = "dead-preference"
	deadExclusion             = "dead-exclusion"
	oredExclusions            = "ored-exclusions"
	nodeAffinityOnPodLabel    = "node-affinity-on-pod-label"
	selectorMatchesNothing    = "selector-matches-nothing"
	selectorTooBroad          = "selector-too-broad"
	namespaceScope            = "namespace-scope"
	affinityCycle             = "affinity-cycle"
	replicasExceedDomains     = "replicas-exceed-domains"
	noSpareDomain             = "no-spare-domain"
	rolloutDeadlock           = "rollout-deadlock"
	missingTopologyLabel      = "missing-topology-label"
	deprecatedLabel           = "deprecated-label"
	singleFailureDomain       = "single-failure-domain"
	tolerationWithoutAffinity = "toleration-without-affinity"
	affinityWithoutToleration = "affinity-without-toleration"
	spreadCountsOldPods       = "spread-counts-old-pods"
	spreadCountsTaintedNodes  = "spread-counts-tainted-nodes"
	spreadOmitsOwnPods        = "spread-omits-own-pods"
	budgetBlocksDrain         = "budget-blocks-drain"
	missingBudget             = "missing-budget"
	missingOSSelector         = "missing-os-selector"
	missingArchSelector       = "missing-arch-selector"
	missingRequests           = "missing-requests"
	wrongUnit                 = "wrong-unit"
	nodeNameBypass            = "node-name-bypass"
	costlyRule                = "costly-rule"
	noMatchingDevice          = "no-matching-device"
	brokenDeviceSelector      = "broken-device-selector"
)

// Rules lists every rule.
var Rules = []answer.Rule{
	{Name: refused, Summary: "The API server would refuse the object or its pods, or a delivery would hang on it"},
	{Name: impossibleSelector, Summary: "Placement rules contradict each other"},
	{Name: nonIntegerBound, Summary: "Gt or Lt has no integer"},
	{Name: noMatchingNode, Summary: "A required node rule matches no node and no pool"},
	{Name: noMatchingDevice, Summary: "A claim's class or selector matches no device"},
	{Name: brokenDeviceSelector, Summary: "A device selector does not compile, or fails on a device"},
	{Name: deadPreference, Summary: "A preferred node rule matches no node that the pod may use"},
	{Name: deadExclusion, Summary: "An exclusion misspells the nodes that it is meant to avoid"},
	{Name: oredExclusions, Summary: "Exclusions sit in separate terms, so each lets through what the other forbids"},
	{Name: nodeAffinityOnPodLabel, Summary: "A node rule names a label of pods"},
	{Name: selectorMatchesNothing, Summary: "A selector of pods is missing, or matches none"},
	{Name: selectorTooBroad, Summary: "Anti-affinity between replicas also matches unrelated pods"},
	{Name: namespaceScope, Summary: "The pods sought are in a namespace that the rule does not cover"},
	{Name: affinityCycle, Summary: "Workloads each require another to start first"},
	{Name: replicasExceedDomains, Summary: "The rules allow fewer pods than there are replicas"},
	{Name: noSpareDomain, Summary: "The rules allow exactly as many pods as there are replicas"},
	{Name: rolloutDeadlock, Summary: "A rolling update could never place or start its first new pod"},
	{Name: missingTopologyLabel, Summary: "Nodes that the pod could use lack its topology key"},
	{Name: deprecatedLabel, Summary: "A rule uses a retired label"},
	{Name: singleFailureDomain, Summary: "Replicas have no spreading, or none over the cluster's zones"},
	{Name: tolerationWithoutAffinity, Summary: "A pod tolerates a dedicated pool, and nothing sends it there"},
	{Name: affinityWithoutToleration, Summary: "A pod asks for nodes whose taints it does not tolerate"},
	{Name: spreadCountsOldPods, Summary: "A hard spread constraint counts the outgoing revision"},
	{Name: spreadCountsTaintedNodes, Summary: "A hard spread constraint counts domains that the pod cannot enter"},
	{Name: spreadOmitsOwnPods, Summary: "A spread constraint counts other pods and not the workload's own"},
	{Name: budgetBlocksDrain, Summary: "A disruption budget never allows an eviction"},
	{Name: missingBudget, Summary: "Replicas have no disruption budget"},
	{Name: missingOSSelector, Summary: "A pod with no OS rule could land on the wrong operating system"},
	{Name: missingArchSelector, Summary: "A pod with no architecture rule may use nodes of several"},
	{Name: missingRequests, Summary: "A container requests neither CPU nor memory"},
	{Name: wrongUnit, Summary: "Memory or storage is asked for in bytes or millibytes"},
	{Name: nodeNameBypass, Summary: "nodeName skips the scheduler"},
	{Name: costlyRule, Summary: "A rule that slows kube-scheduler has a cheaper form"},
}

// workloadChecks each look at one workload.
var workloadChecks = []func(*linter, *subject){
	(*linter).checkAdmission,
	(*linter).checkRequiredNodes,
	(*linter).checkPreferredNodes,
	(*linter).checkNodeLabels,
	(*linter).checkExclusions,
	(*linter).checkTolerations,
	(*linter).checkTaints,
	(*linter).checkSelectors,
	(*linter).checkJointAffinity,
	(*linter).checkTopologyKeys,
	(*linter).checkDomains,
	(*linter).checkSpread,
	(*linter).checkFailureDomains,
	(*linter).checkRollout,
	(*linter).checkDisk,
	(*linter).checkHasBudget,
	(*linter).checkOS,
	(*linter).checkArch,
	(*linter).checkRequests,
	(*linter).checkUnits,
	(*linter).checkNodeName,
	(*linter).checkCost,
}

// clusterChecks look at how objects bear on each other.
var clusterChecks = []func(*linter){
	(*linter).checkBroadSelectors,
	(*linter).checkCycles,
	(*linter).checkBudgets,
	(*linter).checkDevices,
}

func checkRuleName(name string) error {
	var names []string
	for _, r := range Rules {
		names = append(names, r.Name)
	}
	if slices.Contains(names, name) {
		return nil
	}
	if meant, ok := nearmiss.Best(name, names); ok {
		return fmt.Errorf("there is no rule %q\nhelp: did you mean %s?", name, meant)
	}
	return fmt.Errorf("there is no rule %q\nhelp: berth lint --rules lists them", name)
}
