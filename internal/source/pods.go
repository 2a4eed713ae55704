package source

import (
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// individual names the few strings in which a workload's replicas differ.
var individual = sync.OnceValue(func() *rawjson.Shape {
	return rawjson.NewShape(`metadata{name uid creationTimestamp} spec{nodeName} status{startTime conditions{lastTransitionTime}}`)
})

// maxModels bounds what is spent on clusters whose pods are all different.
const maxModels = 1 << 14

// A podDecoder decodes the first of each workload's pods, and copies it for the others.
// Replicas come one after another, so it first compares each pod with the one before.
type podDecoder struct {
	budget *budget
	models map[fingerprint]*v1.Pod // by their reduced text, less what is individual

	last        *v1.Pod
	kept, given rawjson.Stencil // of last: reduced, and as the input has it
	triedGiven  bool
	reduced     []byte // scratch space
}

func (d *podDecoder) decode(text []byte, options json.Options) (*v1.Pod, error) {
	if d.given.Match(text) {
		return replica(d.last, d.given.Holes())
	}
	reduced, err := podKind.shape().Keep(d.reduced[:0], text)
	if err != nil {
		return nil, err
	}
	d.reduced = reduced
	if !d.kept.Match(reduced) {
		return d.decodeUnlike(reduced, options)
	}
	if !d.triedGiven {
		d.triedGiven = true
		// With more holes, some are in conditions that are dropped.
		if d.given.Cut(text, individual()); len(d.given.Holes()) != len(d.kept.Holes()) {
			d.given.Reset()
		}
	}
	return replica(d.last, d.kept.Holes())
}

// decodeUnlike decodes a pod that is no replica of the one before.
func (d *podDecoder) decodeUnlike(reduced []byte, options json.Options) (*v1.Pod, error) {
	d.given.Reset()
	d.triedGiven = false
	d.kept.Cut(reduced, individual())
	key := fingerprintOf(d.kept.Text())
	if d.last = d.models[key]; d.last != nil {
		return replica(d.last, d.kept.Holes())
	}
	d.last = new(v1.Pod)
	err := d.budget.admit(reduced, ordinaryValues)
	if err == nil {
		err = json.Unmarshal(reduced, d.last, options)
	}
	if err != nil {
		d.kept.Reset()
		return nil, err
	}
	if d.models == nil || len(d.models) == maxModels {
		d.models = map[fingerprint]*v1.Pod{}
	}
	d.models[key] = d.last
	return d.last, nil
}

// replica copies a model, and overwrites each string that the model had to itself.
func replica(model *v1.Pod, holes []rawjson.Hole) (pod *v1.Pod, err error) {
	pod = new(*model)
	pod.Status.Conditions = slices.Clone(pod.Status.Conditions)
	conditions := pod.Status.Conditions
	for _, own := range holes {
		var when *metav1.Time
		switch own.Name {
		case "name":
			pod.Name = string(own.Text)
		case "uid":
			pod.UID = types.UID(own.Text)
		case "nodeName":
			pod.Spec.NodeName = string(own.Text)
		case "creationTimestamp":
			when = &pod.CreationTimestamp
		case "startTime":
			pod.Status.StartTime = new(metav1.Time)
			when = pod.Status.StartTime
		case "lastTransitionTime":
			if i := slices.IndexFunc(conditions, func(c v1.PodCondition) bool { return !c.LastTransitionTime.IsZero() }); i >= 0 {
				when, conditions = &conditions[i].LastTransitionTime, conditions[i+1:]
			}
		}
		if when != nil {
			err = errors.Join(err, parseTime(own.Text, when))
		}
	}
	return pod, err
}
