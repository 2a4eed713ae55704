package lint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/fieldtype"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source"
)

const (
	policyVersion = "berth.dev/v1"
	policyKind    = "Policy"
)

type policyFile struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Disable         []string          `json:"disable"`
	Policies        []*Policy         `json:"policies"`
}

// A Policy states outcomes for some workloads.
type Policy struct {
	Name      string          `json:"name"`
	Severity  answer.Severity `json:"severity"`
	Workloads Selection       `json:"workloads"`
	Except    []Selection     `json:"except"`

	OnlyOn      string   `json:"onlyOn"`
	NeverOn     string   `json:"neverOn"`
	NeverOnSpot bool     `json:"neverOnSpot"`
	Reserves    string   `json:"reserves"`
	MinZones    int      `json:"minZones"`
	HasBudget   bool     `json:"hasBudget"`
	Survives    []string `json:"survives"`
	// MinAvailable is how many replicas must remain where others lose their volumes.
	MinAvailable *intstr.IntOrString `json:"minAvailable"`

	onlyOn, neverOn, reserves clauses
	file                      *object.Manifest
	at                        *field.Path
}

// A Selection picks the workloads that pass all of its fields that are set.
type Selection struct {
	Namespaces []string `json:"namespaces"`
	Kinds      []string `json:"kinds"`
	Names      []string `json:"names"`
	Labels     string   `json:"labels"` // of the pods

	labels labels.Selector
}

// Load adds the policies of some files to the options, and the rules that those switch off.
func (o *Options) Load(ctx context.Context, files source.Files) error {
	manifests, err := source.ReadManifests(ctx, files)
	if err != nil {
		return err
	}
	for _, m := range manifests {
		if err := m.Refusal(o.add(m)); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) add(m *object.Manifest) (errs field.ErrorList) {
	switch kind := m.Object.GetObjectKind().GroupVersionKind(); {
	case kind.Kind != policyKind:
		return field.ErrorList{field.NotSupported(field.NewPath("kind"), kind.Kind, []string{policyKind})}
	case kind.GroupVersion().String() != policyVersion:
		return field.ErrorList{field.NotSupported(field.NewPath("apiVersion"), kind.GroupVersion().String(), []string{policyVersion})}
	}
	var file policyFile
	unknown, err := strictjson.UnmarshalStrict(m.JSON(), &file)
	if err != nil {
		return field.ErrorList{fieldtype.Fault[policyFile](m.JSON(), field.NewPath("policies"))}
	}
	for _, err := range unknown {
		if at, ok := errors.AsType[strictjson.FieldError](err); ok {
			errs = append(errs, field.Forbidden(field.NewPath(at.FieldPath()), "unknown field"))
		}
	}
	if len(errs) > 0 {
		return errs
	}
	for i, name := range file.Disable {
		if err := checkRuleName(name); err != nil {
			errs = append(errs, field.Invalid(field.NewPath("disable").Index(i), field.OmitValueType{}, err.Error()))
		}
	}
	o.Disabled = append(o.Disabled, file.Disable...)
	for i, p := range file.Policies {
		at := field.NewPath("policies").Index(i)
		if p == nil {
			errs = append(errs, field.Required(at, ""))
			continue
		}
		if slices.ContainsFunc(o.Policies, func(other *Policy) bool { return other.Name == p.Name }) {
			errs = append(errs, field.Duplicate(at.Child("name"), p.Name))
		}
		p.file, p.at = m, at
		errs, o.Policies = append(errs, p.compile()...), append(o.Policies, p)
	}
	return errs
}

func (p *Policy) compile() (errs field.ErrorList) {
	for _, fault := range validation.IsDNS1123Subdomain(p.Name) {
		errs = append(errs, field.Invalid(p.at.Child("name"), p.Name, fault))
	}
	if p.Severity == "" {
		p.Severity = answer.Error
	} else if !slices.Contains(answer.Severities, p.Severity) {
		errs = append(errs, field.NotSupported(p.at.Child("severity"), p.Severity, answer.Severities))
	}
	errs = append(errs, p.Workloads.compile(p.at.Child("workloads"))...)
	for i := range p.Except {
		at := p.at.Child("except").Index(i)
		if errs = append(errs, p.Except[i].compile(at)...); p.Except[i].everything() {
			errs = append(errs, field.Required(at, "an empty exception would exempt every workload"))
		}
	}
	nodes := func(name, text string) clauses {
		parsed, err := parseClauses(text)
		if err != nil {
			errs = append(errs, field.Invalid(p.at.Child(name), text, err.Error()))
		}
		return parsed
	}
	p.onlyOn, p.neverOn, p.reserves = nodes("onlyOn", p.OnlyOn), nodes("neverOn", p.NeverOn), nodes("reserves", p.Reserves)
	if p.reserves != nil && p.Workloads.everything() {
		errs = append(errs, field.Required(p.at.Child("workloads"), "say whom the nodes are reserved for"))
	}
	if p.MinZones < 0 {
		errs = append(errs, field.Invalid(p.at.Child("minZones"), p.MinZones, "must not be negative"))
	}
	for i, loss := range p.Survives {
		if _, ok := losses[loss]; !ok {
			errs = append(errs, field.NotSupported(p.at.Child("survives").Index(i), loss, []string{"node", "zone"}))
		}
	}
	if at := p.at.Child("minAvailable"); p.MinAvailable != nil {
		if err := disruption.CheckMinimum(*p.MinAvailable); err != nil {
			errs = append(errs, field.Invalid(at, p.MinAvailable.String(), err.Error()))
		} else if len(p.Survives) == 0 {
			errs = append(errs, field.Forbidden(at, "it goes with survives"))
		}
	}
	if len(errs) == 0 && len(p.outcomes()) == 0 {
		errs = append(errs, field.Required(p.at, "state an outcome: onlyOn, neverOn, neverOnSpot, reserves, minZones, hasBudget or survives"))
	}
	return errs
}

func (s *Selection) compile(at *field.Path) (errs field.ErrorList) {
	var err error
	if s.labels, err = labels.Parse(s.Labels); err != nil {
		errs = append(errs, field.Invalid(at.Child("labels"), s.Labels, err.Error()))
	}
	for i, kind := range s.Kinds {
		if !slices.Contains(kinds.Names(), kind) {
			errs = append(errs, field.NotSupported(at.Child("kinds").Index(i), kind, kinds.Names()))
		}
	}
	return errs
}

func (s *Selection) everything() bool {
	return len(s.Namespaces)+len(s.Kinds)+len(s.Names) == 0 && (s.labels == nil || s.labels.Empty())
}

func (s *Selection) has(wl *subject) bool {
	among := func(list []string, item string) bool { return len(list) == 0 || slices.Contains(list, item) }
	var podLabels labels.Set
	if wl.pod != nil {
		podLabels = wl.pod.Labels
	} else if object, ok := wl.Object.(metav1.Object); ok {
		podLabels = object.GetLabels() // the best guess at what its operator gives the pods
	}
	return among(s.Namespaces, wl.Namespace) && among(s.Kinds, wl.Kind) && among(s.Names, wl.Name) && s.labels.Matches(podLabels)
}

// parseClauses reads a selector of nodes, as kubectl -l does.
func parseClauses(text string) (parsed clauses, err error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	for _, r := range requirements {
		c := in(r.Key(), r.Values().List()...)
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals:
			c.origin = fromNodeSelector
		case selection.In:
		case selection.NotEquals, selection.NotIn:
			c.Operator = v1.NodeSelectorOpNotIn
		case selection.Exists:
			c.Operator = v1.NodeSelectorOpExists
		case selection.DoesNotExist:
			c.Operator = v1.NodeSelectorOpDoesNotExist
		default:
			return nil, errors.New("< and > are not supported")
		}
		parsed = append(parsed, c)
	}
	if conflict := parsed.conflict(); conflict != nil {
		return nil, fmt.Errorf("no node can satisfy %s", conflict)
	}
	return parsed, nil
}
