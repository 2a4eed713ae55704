package admission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/platform"
	"github.com/berth-scheduler/berth/internal/undo"

	"github.com/berth-scheduler/berth/internal/object"
)

// Each of these annotations of a namespace does something only if the server runs its plugin.
const (
	selectorAnnotation        = "scheduler.alpha.kubernetes.io/node-selector"
	projectSelectorAnnotation = "openshift.io/node-selector"
	tolerationsAnnotation     = "scheduler.alpha.kubernetes.io/defaultTolerations"
	whitelistAnnotation       = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
)

// namespace holds what admission knows of one namespace.
type namespace struct {
	settings
	limitRanges map[string]*v1.LimitRange
	quotas      map[string]*quota
	found       []*object.Pod // those of the snapshot, which come before the ledger
	ledger      undo.Stack[entry]

	selectors    evidence // whether its pods get its node selector
	runsCritical bool     // it has a pod of a system priority class, and no quota in sight that allows one
}

// settings are what the Namespace object itself says.
type settings struct {
	labels, annotations map[string]string
	terminating         bool
}

func settingsOf(ns *v1.Namespace) settings {
	return settings{ns.Labels, ns.Annotations, ns.Status.Phase == v1.NamespaceTerminating || ns.DeletionTimestamp != nil}
}

func bareSettings(name string) settings {
	return settings{labels: map[string]string{v1.LabelMetadataName: name}}
}

func (c *Chain) namespace(name string) *namespace {
	ns := c.namespaces[name]
	if ns == nil {
		ns = &namespace{settings: bareSettings(name), limitRanges: map[string]*v1.LimitRange{}, quotas: map[string]*quota{}}
		c.namespaces[name] = ns
	}
	return ns
}

// A NamespaceSelector is the node selector that a namespace asks for in its pods.
type NamespaceSelector struct {
	Annotation string
	Labels     map[string]string

	plugin platform.Plugin // by the platform alone
	err    error
}

// writtenSelector is the zero value if the namespace has no such annotation.
func (c *Chain) writtenSelector(ns *namespace) NamespaceSelector {
	if len(ns.annotations) == 0 {
		return NamespaceSelector{}
	}
	s := NamespaceSelector{Annotation: selectorAnnotation, plugin: c.Platform().NodeSelectors}
	text, ok := ns.annotations[s.Annotation]
	if !ok {
		s.Annotation, s.plugin = projectSelectorAnnotation, c.Platform().ProjectSelectors
		text = ns.annotations[s.Annotation]
	}
	if text == "" {
		return NamespaceSelector{}
	}
	s.Labels, s.err = labels.ConvertSelectorToLabelsMap(text)
	return s
}

// selectorPlugin lets no pod overrule a platform that is known to run the plugin: the pod may be older than the annotation.
func (ns *namespace) selectorPlugin(s NamespaceSelector) platform.Plugin {
	if s.plugin == platform.On {
		return platform.On
	}
	return cmp.Or(ns.selectors.plugin, s.plugin)
}

// NamespaceSelector returns what is added to the nodeSelector of a namespace's new pods.
func (c *Chain) NamespaceSelector(name string) NamespaceSelector {
	ns := c.namespace(name)
	if s := c.writtenSelector(ns); ns.selectorPlugin(s) != platform.Off {
		return s
	}
	return NamespaceSelector{}
}

// selectNodes is the PodNodeSelector plugin, and OpenShift's like of it.
func (c *Chain) selectNodes(pod *v1.Pod) *Refusal {
	s, spec := c.NamespaceSelector(pod.Namespace), &pod.Spec
	if s.err != nil {
		return &Refusal{Reason: BadAnnotation, Annotation: s.Annotation, Cause: s.err, Assumption: c.selectorAssumption(pod.Namespace)}
	}
	if key, ok := conflict(spec.NodeSelector, s.Labels); ok {
		return &Refusal{Reason: SelectorConflict, Annotation: s.Annotation, Key: key, Own: spec.NodeSelector[key], Imposed: s.Labels[key],
			Assumption: c.selectorAssumption(pod.Namespace)}
	}
	spec.NodeSelector = union(spec.NodeSelector, s.Labels)
	return nil
}

// conflict returns the first key to which two node selectors give different values.
func conflict(own, imposed map[string]string) (key string, found bool) {
	for _, key := range slices.Sorted(maps.Keys(imposed)) {
		if value, ok := own[key]; ok && value != imposed[key] {
			return key, true
		}
	}
	return "", false
}

func (c *Chain) selectorAssumption(name string) string {
	ns := c.namespace(name)
	s := c.writtenSelector(ns)
	switch plugin := ns.selectorPlugin(s); {
	case s.Annotation == "":
	case plugin == platform.Unknown:
		return assumeEnforced(s.Annotation, name)
	case plugin == platform.Off && s.plugin != platform.Off:
		return fmt.Sprintf("annotation %s of namespace %s is assumed to do nothing, since the newest pod there lacks its selector", s.Annotation, name)
	}
	return ""
}

func assumeEnforced(annotation, namespace string) string {
	return fmt.Sprintf("annotation %s of namespace %s is assumed to be enforced: that takes an admission plugin, and berth cannot see whether the server runs it", annotation, namespace)
}

// tolerationPlugin is Unknown only for a namespace that counts on the plugin.
func (c *Chain) tolerationPlugin(ns *namespace) platform.Plugin {
	plugin := cmp.Or(c.restriction.plugin, c.Platform().Tolerations)
	if plugin == platform.Unknown && ns.annotations[tolerationsAnnotation] == "" && ns.annotations[whitelistAnnotation] == "" {
		return platform.Off
	}
	return plugin
}

func (c *Chain) tolerationAssumption(name, annotation string) string {
	if ns := c.namespace(name); ns.annotations[annotation] != "" && c.tolerationPlugin(ns) == platform.Unknown {
		return assumeEnforced(annotation, name)
	}
	return ""
}

// listedTolerations reads one of the annotations of the PodTolerationRestriction plugin.
func (c *Chain) listedTolerations(name, annotation string) (list []v1.Toleration, _ *Refusal) {
	if text := c.namespace(name).annotations[annotation]; text != "" {
		if err := json.Unmarshal([]byte(text), &list); err != nil {
			return nil, &Refusal{Reason: BadAnnotation, Annotation: annotation, Cause: err, Assumption: c.tolerationAssumption(name, annotation)}
		}
	}
	return list, nil
}

var memoryPressureToleration = v1.Toleration{Key: v1.TaintNodeMemoryPressure, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule}

// addTolerations is the first half of the PodTolerationRestriction plugin.
func (c *Chain) addTolerations(pod *v1.Pod) *Refusal {
	if c.tolerationPlugin(c.namespace(pod.Namespace)) == platform.Off {
		return nil
	}
	added, refusal := c.listedTolerations(pod.Namespace, tolerationsAnnotation)
	if !bestEffort(pod) {
		added = append(added, memoryPressureToleration)
	}
	if len(added) > 0 {
		pod.Spec.Tolerations = withoutRedundant(slices.Concat(pod.Spec.Tolerations, added))
	}
	return cmp.Or(refusal, c.checkWhitelist(pod))
}

// checkWhitelist is its second half, which runs again once the other plugins have added theirs.
func (c *Chain) checkWhitelist(pod *v1.Pod) *Refusal {
	if c.tolerationPlugin(c.namespace(pod.Namespace)) == platform.Off {
		return nil
	}
	allowed, refusal := c.listedTolerations(pod.Namespace, whitelistAnnotation)
	if len(allowed) == 0 {
		return refusal
	}
	forbidden := absent(pod.Spec.Tolerations, allowed, coveredBy)
	if len(forbidden) == 0 {
		return nil
	}
	return &Refusal{Reason: TolerationForbidden, Annotation: whitelistAnnotation, Tolerations: forbidden,
		Assumption: c.tolerationAssumption(pod.Namespace, whitelistAnnotation)}
}

// Whitelist adds to the tolerations that a namespace allows. It leaves alone one that has no list that can be read.
func Whitelist(ns *v1.Namespace, more []v1.Toleration) {
	var allowed []v1.Toleration
	if json.Unmarshal([]byte(ns.Annotations[whitelistAnnotation]), &allowed) == nil {
		text, _ := json.Marshal(append(allowed, more...)) // one of Kubernetes' own types
		ns.Annotations[whitelistAnnotation] = string(text)
	}
}

// lacksCriticalQuota reports whether a pod has a system priority class, and its namespace no quota scoped to that.
func (ns *namespace) lacksCriticalQuota(pod *v1.Pod) bool {
	if _, critical := systemPriorities[pod.Spec.PriorityClassName]; !critical {
		return false
	}
	for _, q := range ns.quotas {
		if q.covers(pod) && q.scopedByPriority() {
			return false
		}
	}
	return true
}

// checkCritical is the ResourceQuota plugin, where a platform has it guard the system priority classes.
func (c *Chain) checkCritical(pod *v1.Pod) *Refusal {
	p, ns := c.Platform(), c.namespace(pod.Namespace)
	managed := func(pattern string) bool {
		matched, _ := path.Match(pattern, pod.Namespace) // the table's patterns are sound
		return matched
	}
	if !p.CriticalQuota || ns.runsCritical || !ns.lacksCriticalQuota(pod) || slices.ContainsFunc(p.QuotaNamespaces, managed) {
		return nil
	}
	return &Refusal{Reason: NoCoveringQuota, Class: pod.Spec.PriorityClassName}
}
