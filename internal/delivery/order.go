package delivery

import (
	"cmp"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/admission"
)

// A Pair is a manifest's object, and the live one of its name or nil.
type Pair struct{ Manifest, Live runtime.Object }

type phase uint8

const (
	groundwork phase = iota // what pods depend on, which is taken to be there in time unless a wave holds it back
	before
	during
	after
)

// A Turn is when a manifest is applied. A tool waits for the pods of one turn before it starts the next.
type Turn struct {
	phase phase
	wave  int
}

// Main is the turn of a workload that is no hook and names no wave.
var Main = Turn{phase: during}

// Waits reports whether the cluster settles at the end of the turn.
func (t Turn) Waits() bool { return t.phase != groundwork }

// Compare puts the earlier turn first.
func (t Turn) Compare(other Turn) int {
	return cmp.Or(cmp.Compare(t.phase, other.phase), cmp.Compare(t.wave, other.wave))
}

// A Step is the applying of one manifest.
type Step struct {
	Turn
	// Rank orders the steps of a turn, as controllers try again until what a pod depends on is there.
	Rank int
	// Fresh is set for a hook whose object from last time is deleted first.
	Fresh bool
	// Finishes is set for a hook whose pods run to their end.
	Finishes bool
}

// A Skip is why a manifest is not applied.
type Skip string

// Each ends the sentence "it is left out: ".
const (
	NotOnInstall Skip = "a Helm install does not run this hook"
	NotOnUpgrade Skip = "a Helm upgrade does not run this hook"
	NotOnSync    Skip = "a sync by Argo CD does not apply it"
	NotSelected  Skip = "kubectl applies only what the selector matches"
)

// A Run is one delivery of a set of manifests.
type Run struct {
	request Request
	tool    Tool // as far as the live objects tell
	// running holds whether the manifests with each instance label, and all of them under "", update something.
	running map[string]bool
}

// Start works out from the live objects which tool is at work, and whether it installs or upgrades.
func (r Request) Start(pairs []Pair) *Run {
	run := &Run{request: r, tool: r.tool, running: map[string]bool{}}
	if !slices.ContainsFunc(pairs, func(p Pair) bool { meta := p.Manifest.(metav1.Object); return isHook(meta) || has(meta, argoWave) }) {
		return run // it makes no difference, and managedFields are slow to read
	}
	for _, p := range pairs {
		meta := p.Manifest.(metav1.Object)
		if isHook(meta) {
			continue
		}
		updates := false
		if live, ok := p.Live.(metav1.Object); ok {
			tool := delivererOf(live).tool
			if tool != Kubectl && tool != "" && run.tool != ArgoCD {
				run.tool = tool
			}
			updates = tool == Helm || makesPods(p.Live)
		}
		for _, instance := range [...]string{"", meta.GetLabels()[instanceLabel]} {
			run.running[instance] = run.running[instance] || updates
		}
	}
	return run
}

// Steps returns when an object is applied, which for a hook may be twice; or else why it is not.
func (r *Run) Steps(object runtime.Object) ([]Step, Skip) {
	meta := object.(metav1.Object)
	if !r.request.selects(meta) {
		return nil, NotSelected
	}
	step := Step{Turn: Main}
	if _, claim := object.(*v1.PersistentVolumeClaim); claim {
		step.Rank = 1
	} else if makesPods(object) {
		step.Rank = 2
	}
	// A chart may be written for both tools.
	argo := r.tool == ArgoCD || r.tool == "" && !has(meta, helmHook)
	if has(meta, helmHook) {
		step.wave = number(meta, helmHookWeight)
	}
	if argo && has(meta, argoWave) {
		step.wave = number(meta, argoWave)
	}

	var phases []phase
	var skip Skip
	switch {
	case argo && has(meta, argoHook):
		phases, skip = phasesOf(meta, argoHook, map[string]phase{"presync": before, "sync": during, "postsync": after}), NotOnSync
	case !has(meta, helmHook):
		if !makesPods(object) && step.wave <= 0 {
			step.Turn = Turn{}
		}
		return []Step{step}, ""
	case argo:
		phases, skip = phasesOf(meta, helmHook, map[string]phase{"pre-install": before, "pre-upgrade": before, "post-install": after, "post-upgrade": after}), NotOnSync
	case r.upgrades(meta):
		phases, skip = phasesOf(meta, helmHook, map[string]phase{"pre-upgrade": before, "post-upgrade": after}), NotOnUpgrade
	default:
		phases, skip = phasesOf(meta, helmHook, map[string]phase{"pre-install": before, "post-install": after}), NotOnInstall
	}
	if len(phases) == 0 {
		return nil, skip
	}
	if !makesPods(object) {
		return []Step{{Rank: step.Rank}}, ""
	}
	policies := deletePolicies(meta)
	step.Fresh = len(policies) == 0 || slices.Contains(policies, "before-hook-creation") || slices.Contains(policies, "beforehookcreation")
	switch object.(type) {
	case *v1.Pod, *batchv1.Job:
		step.Finishes, step.Rank = true, 3
	}
	steps := make([]Step, len(phases))
	for i := range steps {
		steps[i] = step
		steps[i].phase, steps[i].Fresh = phases[i], step.Fresh || i > 0
	}
	return steps, ""
}

func deletePolicies(hook metav1.Object) []string {
	return slices.Concat(items(hook, helmHookPolicy), items(hook, argoHookPolicy))
}

// RunsEachTime reports whether an object is a hook with pods, which a delivery runs whether or not it has changed.
func RunsEachTime(object runtime.Object) bool {
	return isHook(object.(metav1.Object)) && makesPods(object)
}

// Vanishes reports whether an object is deleted once it has succeeded, so that the next delivery does not find it.
func Vanishes(object runtime.Object) bool {
	if job, ok := object.(*batchv1.Job); ok && job.Spec.TTLSecondsAfterFinished != nil {
		return true
	}
	policies := deletePolicies(object.(metav1.Object))
	return RunsEachTime(object) && (slices.Contains(policies, "hook-succeeded") || slices.Contains(policies, "hooksucceeded"))
}

// upgrades reports whether the release that a hook belongs to is installed already.
func (r *Run) upgrades(hook metav1.Object) bool {
	running, known := r.running[hook.GetLabels()[instanceLabel]]
	return r.request.tool != "" || running || !known && r.running[""]
}

func phasesOf(hook metav1.Object, key string, events map[string]phase) (phases []phase) {
	for _, event := range items(hook, key) {
		if p, runs := events[event]; runs {
			phases = append(phases, p)
		}
	}
	slices.Sort(phases)
	return slices.Compact(phases)
}

func has(object metav1.Object, key string) bool {
	_, found := object.GetAnnotations()[key]
	return found
}

func isHook(object metav1.Object) bool { return has(object, helmHook) || has(object, argoHook) }

// number reads a bad one as 0, as the tools do.
func number(object metav1.Object, key string) int {
	n, _ := strconv.Atoi(object.GetAnnotations()[key])
	return n
}

func makesPods(object runtime.Object) bool {
	_, pod := object.(*v1.Pod)
	template, _ := admission.Template(object)
	return pod || template != nil
}
