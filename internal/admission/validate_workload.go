package admission

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (v *validator) template(template *v1.PodTemplateSpec, path *field.Path) {
	v.labelsAndAnnotations(template, path.Child("metadata"))
	v.podSpec(&template.Spec, path.Child("spec"))
	v.allow(len(template.Spec.EphemeralContainers) == 0, path.Child("spec", "ephemeralContainers"), "ephemeral containers not allowed in pod template")
}

// replicated checks a workload that keeps its pods running.
func (v *validator) replicated(selector *metav1.LabelSelector, template *v1.PodTemplateSpec, spec *field.Path) {
	if v.selects(selector, template, spec) {
		v.check(len(selector.MatchLabels)+len(selector.MatchExpressions) > 0, spec.Child("selector"), field.OmitValueType{}, "empty selector is invalid")
	}
	path := spec.Child("template")
	v.template(template, path)
	oneOf(v, template.Spec.RestartPolicy, path.Child("spec", "restartPolicy"), v1.RestartPolicyAlways)
	v.allow(template.Spec.ActiveDeadlineSeconds == nil, path.Child("spec", "activeDeadlineSeconds"), "activeDeadlineSeconds is not supported in this kind of workload")
}

// selects checks that a workload would own its own pods, and reports whether
// it has a selector at all.
func (v *validator) selects(selector *metav1.LabelSelector, template *v1.PodTemplateSpec, spec *field.Path) bool {
	if !v.require(selector != nil, spec.Child("selector"), "") {
		return false
	}
	v.selector(selector, spec.Child("selector"))
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
		v.check(parsed.Matches(labels.Set(template.Labels)), spec.Child("template", "metadata", "labels"), template.Labels, "`selector` does not match template `labels`")
	}
	return true
}

// countOrPercent checks a number of pods or a percentage, and returns the number in it.
func (v *validator) countOrPercent(value *intstr.IntOrString, path *field.Path) int {
	switch {
	case value == nil:
		return 0
	case value.Type == intstr.Int:
		v.nonNegative(&value.IntVal, path)
		return value.IntValue()
	}
	v.form(value.StrVal, path, validation.IsValidPercent)
	percent, _ := strconv.Atoi(strings.TrimSuffix(value.StrVal, "%")) // reported just above
	return percent
}

// share is countOrPercent for a part of the whole.
func (v *validator) share(value *intstr.IntOrString, path *field.Path) int {
	number := v.countOrPercent(value, path)
	if number > 100 {
		v.check(value.Type == intstr.Int, path, value.StrVal, "must not be greater than 100%")
	}
	return number
}

func (v *validator) deployment(spec *appsv1.DeploymentSpec, path *field.Path) {
	v.nonNegative(spec.Replicas, path.Child("replicas"))
	v.nonNegative(&spec.MinReadySeconds, path.Child("minReadySeconds"))
	v.nonNegative(spec.RevisionHistoryLimit, path.Child("revisionHistoryLimit"))
	if deadline := spec.ProgressDeadlineSeconds; deadline != nil {
		v.check(*deadline > spec.MinReadySeconds, path.Child("progressDeadlineSeconds"), *deadline, "must be greater than minReadySeconds")
	}
	v.replicated(spec.Selector, &spec.Template, path)

	path = path.Child("strategy")
	oneOf(v, spec.Strategy.Type, path.Child("type"), appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType)
	if rolling := spec.Strategy.RollingUpdate; rolling != nil {
		path = path.Child("rollingUpdate")
		if spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
			v.add(field.Forbidden(path, "may not be specified when strategy `type` is 'Recreate'"))
			return
		}
		surge := v.countOrPercent(rolling.MaxSurge, path.Child("maxSurge"))
		unavailable := v.share(rolling.MaxUnavailable, path.Child("maxUnavailable"))
		v.check(surge != 0 || unavailable != 0, path.Child("maxUnavailable"), rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
	}
}

func (v *validator) statefulSet(spec *appsv1.StatefulSetSpec, path *field.Path) {
	v.nonNegative(spec.Replicas, path.Child("replicas"))
	v.nonNegative(&spec.MinReadySeconds, path.Child("minReadySeconds"))
	if spec.Ordinals != nil {
		v.nonNegative(&spec.Ordinals.Start, path.Child("ordinals", "start"))
	}
	if spec.ServiceName != "" {
		v.form(spec.ServiceName, path.Child("serviceName"), content.IsDNS1123Label)
	}
	oneOf(v, spec.PodManagementPolicy, path.Child("podManagementPolicy"), appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement)

	// The controller gives each pod a volume for each claim template, in place
	// of any of that name.
	template := spec.Template
	template.Spec.Volumes = slices.Clone(template.Spec.Volumes)
	for i, claim := range spec.VolumeClaimTemplates {
		v.claimSpec(&claim.Spec, path.Child("volumeClaimTemplates").Index(i).Child("spec"))
		volume := v1.Volume{Name: claim.Name}
		if at := slices.IndexFunc(template.Spec.Volumes, func(own v1.Volume) bool { return own.Name == claim.Name }); at >= 0 {
			template.Spec.Volumes[at] = volume
		} else {
			template.Spec.Volumes = append(template.Spec.Volumes, volume)
		}
	}
	v.replicated(spec.Selector, &template, path)

	path = path.Child("updateStrategy")
	oneOf(v, spec.UpdateStrategy.Type, path.Child("type"), appsv1.RollingUpdateStatefulSetStrategyType, appsv1.OnDeleteStatefulSetStrategyType)
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		v.check(spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType, path.Child("rollingUpdate"), rolling, "only allowed for updateStrategy 'RollingUpdate'")
		v.nonNegative(rolling.Partition, path.Child("rollingUpdate", "partition"))
	}
}

func (v *validator) daemonSet(spec *appsv1.DaemonSetSpec, path *field.Path) {
	v.nonNegative(&spec.MinReadySeconds, path.Child("minReadySeconds"))
	v.replicated(spec.Selector, &spec.Template, path)

	path = path.Child("updateStrategy")
	oneOf(v, spec.UpdateStrategy.Type, path.Child("type"), appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil && spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		path = path.Child("rollingUpdate")
		surge := v.share(rolling.MaxSurge, path.Child("maxSurge"))
		unavailable := v.share(rolling.MaxUnavailable, path.Child("maxUnavailable"))
		v.check(surge == 0 || unavailable == 0, path.Child("maxSurge"), rolling.MaxSurge, "may not be set when maxUnavailable is non-zero")
		v.require(surge != 0 || unavailable != 0, path.Child("maxUnavailable"), "cannot be 0 when maxSurge is 0")
	}
}

func (v *validator) job(job *batchv1.Job, path *field.Path) {
	v.jobSpec(&job.Spec, path)
	if manual := job.Spec.ManualSelector; manual != nil && *manual {
		v.selects(job.Spec.Selector, &job.Spec.Template, path)
		return
	}
	// The server writes the name into a label of the template.
	v.nameFits(job.Name, content.LabelValueMaxLength)
}

func (v *validator) cronJob(cron *batchv1.CronJob, path *field.Path) {
	const jobSuffix = len("-1234567890")
	v.nameFits(cron.Name, content.LabelValueMaxLength-jobSuffix)
	v.require(cron.Spec.Schedule != "", path.Child("schedule"), "")
	oneOf(v, cron.Spec.ConcurrencyPolicy, path.Child("concurrencyPolicy"), batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	path = path.Child("jobTemplate", "spec")
	spec := &cron.Spec.JobTemplate.Spec
	v.check(spec.Selector == nil, path.Child("selector"), spec.Selector, "`selector` will be auto-generated")
	v.jobSpec(spec, path)
}

func (v *validator) nameFits(name string, most int) {
	v.check(len(name) <= most, field.NewPath("metadata", "name"), name, fmt.Sprintf("must be no more than %d characters", most))
}

func (v *validator) jobSpec(spec *batchv1.JobSpec, path *field.Path) {
	v.nonNegative(spec.Parallelism, path.Child("parallelism"))
	v.nonNegative(spec.Completions, path.Child("completions"))
	v.nonNegative(spec.BackoffLimit, path.Child("backoffLimit"))
	oneOfIfSet(v, spec.CompletionMode, path.Child("completionMode"), batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	if spec.CompletionMode != nil && *spec.CompletionMode == batchv1.IndexedCompletion {
		v.require(spec.Completions != nil, path.Child("completions"), "when completion mode is Indexed")
	}
	path = path.Child("template")
	v.template(&spec.Template, path)
	v.require(spec.Template.Spec.RestartPolicy != v1.RestartPolicyAlways, path.Child("spec", "restartPolicy"), `valid values: "OnFailure", "Never"`)
}
