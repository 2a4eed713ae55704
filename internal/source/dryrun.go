package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/object"
)

// A DryRun asks the API server what it would make of new pods, webhooks
// included. The server stores nothing, but wants permission to create pods.
type DryRun struct {
	client corev1.CoreV1Interface
	err    error
}

// NewDryRun returns a DryRun for a cluster.
func NewDryRun(config *rest.Config) (*DryRun, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // one request at a time
	config.WarningHandler = rest.NoWarnings{}
	client, err := corev1.NewForConfig(config)
	return &DryRun{client: client}, err
}

// Err returns the first failure to get an answer, such as a lost connection or
// a missing permission. After one, Pod asks no more.
func (d *DryRun) Err() error { return d.err }

// Pod returns what the server would store for a pod that a controller makes from
// a manifest, reduced as a snapshot's pods are; or else the server's refusal.
//
// It returns neither if the server cannot say: there is no manifest, so the
// whole template is unknown; the pod needs an object that the same manifests
// may be about to create; or a quota is full that a rollout may yet free.
func (d *DryRun) Pod(ctx context.Context, pod *v1.Pod, from *object.Manifest) (*v1.Pod, error) {
	if d.err != nil || from == nil {
		return nil, nil
	}
	sent, standIns := wholePod(pod, from)
	answer, err := d.client.Pods(pod.Namespace).Create(ctx, sent, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
	case apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err),
		apierrors.IsForbidden(err) && mentions(err, "not found", "no PriorityClass with name", "exceeded quota", "status unknown for quota"):
		return nil, nil
	case apierrors.IsInvalid(err), mentions(err, "denied the request"), apierrors.IsForbidden(err) && !mentions(err, "cannot create resource"):
		return nil, withoutEnvironment(err, sent)
	default:
		d.err = fmt.Errorf("server-side dry run of a pod in namespace %s: %w", pod.Namespace, withoutEnvironment(err, sent))
		return nil, nil
	}

	answer.Spec.Volumes = slices.DeleteFunc(answer.Spec.Volumes, func(volume v1.Volume) bool { return slices.Contains(standIns, volume.Name) })
	exact := &v1.Pod{TypeMeta: pod.TypeMeta}
	text, err := json.Marshal(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: answer.Labels, Annotations: answer.Annotations}, Spec: answer.Spec})
	if err == nil {
		text, err = new(reducer).reduce(nil, podKind, text)
	}
	if err == nil {
		err = json.Unmarshal(text, exact)
	}
	if d.err = err; err != nil {
		return nil, nil
	}
	exact.Namespace, exact.Name, exact.OwnerReferences = pod.Namespace, pod.Name, pod.OwnerReferences
	return exact, nil
}

// wholePod gives a pod back what a merge onto a reduced workload dropped, since
// webhooks act on annotations and the like. It also returns the names of the
// volumes that stand in for a StatefulSet's claims.
func wholePod(pod *v1.Pod, from *object.Manifest) (whole *v1.Pod, standIns []string) {
	whole = pod.DeepCopy()
	if template, _ := admission.Template(from.Object); template != nil {
		rules := whole.Spec
		whole.Annotations, whole.Spec = template.Annotations, *template.Spec.DeepCopy()
		whole.Spec.NodeSelector, whole.Spec.Affinity, whole.Spec.Tolerations = rules.NodeSelector, rules.Affinity, rules.Tolerations
		whole.Spec.TopologySpreadConstraints, whole.Spec.PriorityClassName = rules.TopologySpreadConstraints, rules.PriorityClassName
		// The name may be that of a pod which this one is to replace.
		whole.Name = pod.Name + "-dry-run"
	}
	if set, ok := from.Object.(*appsv1.StatefulSet); ok {
		for _, claim := range set.Spec.VolumeClaimTemplates {
			standIns = append(standIns, claim.Name)
			whole.Spec.Volumes = append(slices.DeleteFunc(whole.Spec.Volumes, func(own v1.Volume) bool { return own.Name == claim.Name }), v1.Volume{Name: claim.Name})
		}
	}
	for i := range whole.OwnerReferences {
		owner := &whole.OwnerReferences[i]
		owner.UID = cmp.Or(owner.UID, "dry-run")
	}
	return whole, standIns
}

func mentions(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// withoutEnvironment guards against a webhook that quotes what it objects to.
func withoutEnvironment(err error, pod *v1.Pod) error {
	const shortestSecret = 6 // blanking "1" or "true" would only garble the text
	text := err.Error()
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, env := range c.Env {
			if len(env.Value) >= shortestSecret {
				text = strings.ReplaceAll(text, env.Value, "$"+env.Name)
			}
		}
	}
	return errors.New(text)
}
