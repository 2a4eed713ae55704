package lint

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/words"
)

// checkAdmission needs the cluster: without it, a class that is not in sight may still exist.
func (l *linter) checkAdmission(s *subject) {
	if s.refusal == nil || !l.cluster {
		return
	}
	v := complaint{refused, errorIf(s.wantsPods() && l.complete), s.path, "the API server would refuse its pods: " + s.refusal.Error(), "change the pod, or the class or limit range that it falls foul of"}
	if r, ok := errors.AsType[*admission.Refusal](s.refusal); ok {
		if l.world.Unlisted(r.Lacks()) {
			return
		}
		if r.Assumption != "" {
			l.out.assume("%s", r.Assumption)
		}
		switch r.Reason {
		case admission.NoPriorityClass, admission.PriorityConflict, admission.PreemptionConflict:
			v.at = s.path.Child("priorityClassName")
		case admission.NoRuntimeClass, admission.OverheadConflict, admission.OverheadWithoutClass, admission.RuntimeSelectorConflict:
			v.at = s.path.Child("runtimeClassName")
		case admission.NoCoveringQuota:
			v.at, v.help = s.path.Child("priorityClassName"), "give the namespace a ResourceQuota scoped to "+r.Class+", or use another class"
		case admission.SelectorConflict:
			v.at, v.help = s.path.Child("nodeSelector").Key(r.Key), fmt.Sprintf("the namespace's annotation %s asks for `%s=%s`", r.Annotation, r.Key, r.Imposed)
		case admission.TolerationForbidden:
			v.at, v.help = s.path.Child("tolerations"), "keep to the namespace's annotation "+r.Annotation
		case admission.NamespaceTerminating, admission.BadAnnotation:
			v.help = "mend the namespace, or use another"
		}
	}
	l.raise(s, v)
}

func (l *linter) raiseDeprecated(s *subject, at *field.Path, key, successor string) {
	text := fmt.Sprintf("`%s` is deprecated, and new nodes may not have it", key)
	if l.nodes && !l.keys.Has(key) {
		text = fmt.Sprintf("`%s` is deprecated, and no node has it", key)
	}
	l.raise(s, complaint{deprecatedLabel, answer.Warning, at, text, "use `" + successor + "`"})
}

// checkOS looks for a pod that could land on an operating system that cannot run it.
func (l *linter) checkOS(s *subject) {
	if s.spec.NodeName != "" {
		return
	}
	rules, declared := s.admittedRules, ""
	if s.spec.OS != nil {
		declared = string(s.spec.OS.Name)
	}
	if hasRuleOn(rules.hard(), v1.LabelOSStable) {
		if declared != "" && rules.allows() && !rules.allows(in(v1.LabelOSStable, declared)) {
			l.raise(s, complaint{impossibleSelector, answer.Error, s.path.Child("os"),
				fmt.Sprintf("os.name is %s, and its node rules exclude such nodes: every kubelet that gets the pod will reject it", declared), "make the two agree"})
		}
		return
	}
	systems := l.valuesInReach(s, v1.LabelOSStable)
	switch {
	case declared != "" && (systems.Len() > 1 || systems.Len() == 1 && !systems.Has(declared)), !l.nodes && declared == string(v1.Windows) && s.spec.RuntimeClassName == nil:
		l.raise(s, complaint{missingOSSelector, answer.Warning, s.path.Child("os"),
			fmt.Sprintf("os.name is %s, but the scheduler does not read that field, and no node rule keeps the pod from other systems", declared),
			fmt.Sprintf("add the nodeSelector `%s=%s`", v1.LabelOSStable, declared)})
	case systems.Len() > 1:
		l.raise(s, complaint{missingOSSelector, answer.Warning, s.path,
			fmt.Sprintf("it has no rule on `%s`, and may use %s nodes", v1.LabelOSStable, strings.Join(sets.List(systems), " and ")),
			fmt.Sprintf("add a nodeSelector such as `%s=linux`", v1.LabelOSStable)})
	}
}

// checkRequests reads the admitted pod, in which limits and limit ranges have become requests.
func (l *linter) checkRequests(s *subject) {
	asks := func(r *v1.ResourceRequirements) bool {
		return r != nil && (!r.Requests.Cpu().IsZero() || !r.Requests.Memory().IsZero())
	}
	if asks(s.pod.Spec.Resources) {
		return
	}
	var names []string
	var at *field.Path
	for i, written := range s.spec.Containers {
		if slices.ContainsFunc(s.pod.Spec.Containers, func(c v1.Container) bool { return c.Name == written.Name && !asks(&c.Resources) }) {
			if names = append(names, written.Name); at == nil {
				at = s.path.Child("containers").Index(i).Child("resources")
			}
		}
	}
	if at != nil {
		l.raise(s, complaint{missingRequests, answer.Note, at,
			fmt.Sprintf("%s %s %s neither CPU nor memory, so the scheduler keeps no room for %s",
				words.Plural(len(names), "container", "containers"), words.List(names, 4), words.Plural(len(names), "requests", "request"), words.Plural(len(names), "it", "them")),
			"set resources.requests to what is used"})
	}
}

// checkUnits looks for 512m or 512 where 512Mi was meant.
func (l *linter) checkUnits(s *subject) {
	check := func(r v1.ResourceRequirements, at func() *field.Path) {
		for _, name := range []v1.ResourceName{v1.ResourceMemory, v1.ResourceEphemeralStorage} {
			if amount := r.Requests[name]; tiny(amount) {
				l.raiseUnit(s, at().Child("resources", "requests").Key(string(name)), amount, "its "+string(name)+" request is only %s, so the scheduler keeps next to no room for it")
			}
			if amount := r.Limits[name]; tiny(amount) {
				l.raiseUnit(s, at().Child("resources", "limits").Key(string(name)), amount, "its "+string(name)+" limit is only %s, which nothing can run within")
			}
		}
	}
	for i, c := range s.spec.InitContainers {
		check(c.Resources, func() *field.Path { return s.path.Child("initContainers").Index(i) })
	}
	for i, c := range s.spec.Containers {
		check(c.Resources, func() *field.Path { return s.path.Child("containers").Index(i) })
	}
	if s.spec.Resources != nil {
		check(*s.spec.Resources, func() *field.Path { return s.path })
	}
}

// tiny goes by size and not by suffix: the API server stores 2000m as 2, and 1.1Gi as 1181116006400m.
func tiny(amount resource.Quantity) bool {
	const plausible = 100_000 // bytes
	return amount.Sign() > 0 && amount.Format != resource.BinarySI && amount.CmpInt64(plausible) < 0
}

func (l *linter) raiseUnit(s *subject, at *field.Path, amount resource.Quantity, format string) {
	meant := amount.MilliValue()
	if meant%1000 == 0 && meant > 32_000 { // more likely written with no unit at all
		meant /= 1000
	}
	l.raise(s, complaint{wrongUnit, answer.Warning, at, fmt.Sprintf(format, words.Count(int(amount.Value()), "byte")),
		fmt.Sprintf("did you mean `%dMi`? `m` stands for thousandths of a byte, and a bare number for bytes", meant)})
}

func (l *linter) checkNodeName(s *subject) {
	name := s.spec.NodeName
	if name == "" || s.daemon() {
		return
	}
	v := complaint{nodeNameBypass, answer.Warning, s.path.Child("nodeName"),
		fmt.Sprintf("nodeName binds it to %s without the scheduler: cordons, NoSchedule taints and pod affinity are not checked, and if there is no room the pod fails", name),
		"use required node affinity with matchFields on `metadata.name`, or a nodeSelector"}
	if l.nodes && l.engine.Node(name) == nil {
		v.severity, v.text = errorIf(s.wantsPods()), fmt.Sprintf("nodeName binds it to %s without the scheduler, and there is no such node", name)
	}
	l.raise(s, v)
}

// largeCluster is about where Kubernetes' documentation stops recommending pod affinity: "several hundred nodes".
const largeCluster = 300

// checkCost looks for rules that cost kube-scheduler more than another way of saying them.
func (l *linter) checkCost(s *subject) {
	for _, t := range s.terms {
		byName := (podTerm{PodAffinityTerm: v1.PodAffinityTerm{LabelSelector: t.NamespaceSelector}}).requirements()
		if len(byName) == 1 && byName[0].Key == v1.LabelMetadataName && byName[0].Operator == metav1.LabelSelectorOpIn {
			l.raise(s, complaint{costlyRule, answer.Note, t.at.Child("namespaceSelector"),
				"the namespaceSelector only lists names, yet makes kube-scheduler search the namespaces for every pod",
				fmt.Sprintf("use `namespaces: [%s]`", strings.Join(byName[0].Values, ", "))})
		}
	}
	nodes := len(l.names)
	if nodes < largeCluster {
		return
	}
	for _, t := range l.separating(s) {
		if t.kind == antiAffinity && !t.hard && !t.deliberatelyWide() {
			l.raise(s, complaint{costlyRule, answer.Note, t.at,
				fmt.Sprintf("with %s nodes, preferred anti-affinity is costly: kube-scheduler tests each running pod's term against every pod that it places", words.Number(nodes)),
				fmt.Sprintf("a topologySpreadConstraint on `%s` with `whenUnsatisfiable: ScheduleAnyway` spreads replicas too, and costs other pods nothing", t.TopologyKey)})
		}
	}
	if rules := s.rules; !s.daemon() && len(rules.listed(v1.LabelHostname)) == 1 && !rules.hard().mentions(metav1.ObjectNameField) {
		hard := rules.hard()
		l.raise(s, complaint{costlyRule, answer.Note, hard[slices.IndexFunc(hard, func(c clause) bool { return c.Key == v1.LabelHostname })].at,
			fmt.Sprintf("to find one node by its hostname label, kube-scheduler tests all %s", words.Number(nodes)),
			"use matchFields on `metadata.name`, which takes it straight there"})
	}
}
