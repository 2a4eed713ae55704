// Package kinds knows what makes pods. An object of any kind comes down to [PodSet]s,
// which are all that the simulator's controllers read.
package kinds

import (
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/admission"
)

// The built-in kinds of workload.
const (
	Pod                   = "Pod"
	Deployment            = "Deployment"
	ReplicaSet            = "ReplicaSet"
	ReplicationController = "ReplicationController"
	StatefulSet           = "StatefulSet"
	DaemonSet             = "DaemonSet"
	Job                   = "Job"
	CronJob               = "CronJob"
)

// A Kind is the adapter for one kind of workload.
type Kind struct {
	Group, Name string
	Short       string // as kubectl abbreviates it
	Style       Style
	// Rolls is set if it replaces running pods when its template changes. Otherwise only later pods differ.
	Rolls bool
	// Recurs is set if it starts Jobs, which are workloads of their own. It runs once when it is applied.
	Recurs bool
	// Owner is what its pods name as their controller.
	Owner metav1.TypeMeta
	// Its controller labels each pod with its revision's hash under HashLabels, and with Owner's name under NameLabels.
	HashLabels, NameLabels []string

	describe func(runtime.Object, *PodSet)
	replicas func(runtime.Object) **int32 // nil if it cannot be scaled
}

var (
	jobOwner      = metav1.TypeMeta{APIVersion: "batch/v1", Kind: Job}
	jobHashLabels = []string{batchv1.ControllerUidLabel, "controller-uid"}
	jobNameLabels = []string{batchv1.JobNameLabel, "job-name"}
)

// BuiltIn has a row for each kind whose controller is part of Kubernetes.
var BuiltIn = []*Kind{
	{Name: Pod, Short: "po", Style: Bare, describe: as(describePod)},
	{Group: "apps", Name: Deployment, Short: "deploy", Style: Replicated, Rolls: true,
		Owner: apps(ReplicaSet), HashLabels: []string{appsv1.DefaultDeploymentUniqueLabelKey},
		describe: as(describeDeployment), replicas: func(o runtime.Object) **int32 { return &o.(*appsv1.Deployment).Spec.Replicas }},
	{Group: "apps", Name: StatefulSet, Short: "sts", Style: Ordinal, Rolls: true,
		Owner: apps(StatefulSet), HashLabels: []string{appsv1.ControllerRevisionHashLabelKey},
		describe: as(describeStatefulSet), replicas: func(o runtime.Object) **int32 { return &o.(*appsv1.StatefulSet).Spec.Replicas }},
	{Group: "apps", Name: DaemonSet, Short: "ds", Style: PerNode, Rolls: true,
		Owner: apps(DaemonSet), HashLabels: []string{appsv1.ControllerRevisionHashLabelKey, GenerationLabel},
		describe: as(describeDaemonSet)},
	{Group: "apps", Name: ReplicaSet, Short: "rs", Style: Replicated, Owner: apps(ReplicaSet),
		describe: as(describeReplicaSet), replicas: func(o runtime.Object) **int32 { return &o.(*appsv1.ReplicaSet).Spec.Replicas }},
	{Name: ReplicationController, Short: "rc", Style: Replicated, Owner: metav1.TypeMeta{APIVersion: "v1", Kind: ReplicationController},
		describe: as(describeReplicationController), replicas: func(o runtime.Object) **int32 { return &o.(*v1.ReplicationController).Spec.Replicas }},
	{Group: "batch", Name: Job, Short: "job", Style: Batch,
		Owner: jobOwner, HashLabels: jobHashLabels, NameLabels: jobNameLabels, describe: as(describeJob)},
	{Group: "batch", Name: CronJob, Short: "cj", Style: Batch, Recurs: true,
		Owner: jobOwner, HashLabels: jobHashLabels, NameLabels: jobNameLabels, describe: as(describeCronJob)},
}

// Foreign stands for every kind that has no adapter.
var Foreign = &Kind{Style: Operated}

// GenerationLabel numbers the template that a DaemonSet made a pod from.
const GenerationLabel = "pod-template-generation"

// OrdinalLabels are those in which the pods of one revision differ.
var OrdinalLabels = []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, batchv1.JobCompletionIndexAnnotation}

func apps(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "apps/v1", Kind: kind} }

func as[T runtime.Object](describe func(T, *PodSet)) func(runtime.Object, *PodSet) {
	return func(object runtime.Object, set *PodSet) { describe(object.(T), set) }
}

// Named returns the built-in kind of a name, or else Foreign.
func Named(name string) *Kind {
	if i := slices.IndexFunc(BuiltIn, func(k *Kind) bool { return k.Name == name }); i >= 0 {
		return BuiltIn[i]
	}
	return Foreign
}

// Of returns the kind of a typed object, or else Foreign.
func Of(object runtime.Object) *Kind { return Named(reflect.TypeOf(object).Elem().Name()) }

// Qualify names a kind so that an operator's own "StatefulSet" is kept apart from the real one.
func Qualify(apiVersion, kind string) string {
	if group, _, _ := strings.Cut(apiVersion, "/"); strings.Contains(group, ".") && Named(kind) != Foreign {
		return kind + "." + group
	}
	return kind
}

// Describe returns the pods that an object asks for. It is empty for an object of a Foreign kind.
func Describe(object runtime.Object) (set PodSet) {
	set.Describe(object)
	return set
}

// Describe is the function of that name, for a caller that has room for the result.
func (set *PodSet) Describe(object runtime.Object) {
	k := Of(object)
	if k == Foreign {
		*set = PodSet{}
		return
	}
	*set = PodSet{Name: object.(metav1.Object).GetName(), Style: k.Style}
	set.Template, set.TemplatePath = admission.Template(object)
	if k.Scalable() {
		set.Replicas, set.ReplicasPath = 1, replicasPath
		if n := *k.replicas(object); n != nil {
			set.Replicas = int(*n)
		}
	}
	k.describe(object, set)
}

// Names lists the built-in kinds, in order.
func Names() (names []string) {
	for _, k := range BuiltIn {
		names = append(names, k.Name)
	}
	slices.Sort(names)
	return names
}

// Deploys reports whether it rolls out by keeping a ReplicaSet for each template, as a Deployment does.
func (k *Kind) Deploys() bool { return k.Rolls && k.Style == Replicated }

// Scalable reports whether it has a spec.replicas.
func (k *Kind) Scalable() bool { return k.replicas != nil }

// Scale sets spec.replicas in an object of a Scalable kind.
func (k *Kind) Scale(object runtime.Object, replicas int) { *k.replicas(object) = new(int32(replicas)) }
