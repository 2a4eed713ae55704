package sim

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/object"
)

// admit does to a copy of a new pod what the API server and its webhooks would.
func (w *World) admit(wl *Workload, r *revision, raw *v1.Pod) (admitted, error) {
	m := admitted{epoch: w.counters.epoch}
	assume := func(format string, args ...any) { m.assumptions = append(m.assumptions, fmt.Sprintf(format, args...)) }
	name := wl.Namespace + "/" + wl.String()
	if r.template == nil {
		assume("new pods of %s are assumed to be like those it has: the snapshot lacks their template", name)
		m.pod = new(*raw) // copied from a pod that has been through it all
		return m, nil
	}
	if w.DryRun != nil && wl.Manifest != nil && wl.Custom == nil && r == wl.current() {
		exact, err := w.dryRun(wl.Manifest, r, raw)
		if err != nil {
			return m, err
		} else if exact != nil {
			m.pod = new(*exact)
			return m, nil
		}
		assume("the server could not dry-run a pod of %s, so it is assumed to admit it as berth does", name)
	}

	known := r
	for known != nil && (known.sample == nil || known.template == nil) {
		known = known.earlier
	}
	if known == nil {
		if hooks := w.chain.Webhooks(raw); len(hooks) > 0 {
			assume("pods of %s are assumed to pass unchanged through webhook %s", name, strings.Join(hooks, ", "))
		}
	} else if injected := w.chain.Injected(known.template, known.sample.Shape); !injected.Empty() {
		raw = injected.Onto(raw)
		assume("new pods of %s are assumed to get what its running pods have beyond their template: %s", name, strings.Join(injected.Describe(), ", "))
	}
	account := cmp.Or(raw.Spec.ServiceAccountName, raw.Spec.DeprecatedServiceAccount, "default")
	if account != "default" && w.objects[Ref{wl.Namespace, "ServiceAccount", account}] == nil &&
		(known == nil || known.template.Spec.ServiceAccountName != raw.Spec.ServiceAccountName) {
		assume("service account %s/%s is assumed to exist", wl.Namespace, account)
	}
	m.assumptions = append(m.assumptions, w.chain.Assumptions(raw)...)
	var err error
	m.pod, err = w.chain.Admit(raw)
	return m, err
}

type dryRunKey struct {
	manifest   *object.Manifest
	hash, name string
}

type dryRunAnswer struct {
	pod *v1.Pod
	err error
}

// dryRun asks the server once, however often a plan is replayed.
func (w *World) dryRun(m *object.Manifest, r *revision, raw *v1.Pod) (*v1.Pod, error) {
	key := dryRunKey{m, r.hash, raw.Name}
	answer, ok := w.dryRuns[key]
	if !ok {
		answer.pod, answer.err = w.DryRun(raw, m)
		w.dryRuns[key] = answer
	}
	return answer.pod, answer.err
}

// judge tells a real refusal from one for want of an object that berth was not allowed to list.
func (w *World) judge(err error) (Status, string) {
	if refusal, ok := errors.AsType[*admission.Refusal](err); ok {
		if gap, ok := w.gaps.unlisted[refusal.Lacks()]; ok {
			return Unchecked, gap.Text
		}
		if refusal.Assumption != "" {
			w.Assume(refusal.Assumption)
		}
	}
	return Rejected, err.Error()
}
