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
const maxModels = 1 << 12

// A podDecoder decodes the first of each workload's pods, and copies it for the others.
type podDecoder struct {
	models map[string]*v1.Pod // by their text, less what is individual
	key    []byte
	own    []ownString
}

type ownString struct{ name, text []byte }

func (d *podDecoder) decode(reduced []byte, options json.Options) (*v1.Pod, error) {
	d.own = d.own[:0]
	d.key = individual().Blank(d.key[:0], reduced, func(name, text []byte) { d.own = append(d.own, ownString{name, text}) })
	pod := new(v1.Pod)
	if model := d.models[string(d.key)]; model != nil {
		*pod = *model
		return pod, d.individualise(pod)
	}
	if err := json.Unmarshal(reduced, pod, options); err != nil {
		return nil, err
	}
	if d.models == nil || len(d.models) == maxModels {
		d.models = map[string]*v1.Pod{}
	}
	d.models[string(d.key)] = pod
	return pod, nil
}

// individualise overwrites each string that the model had to itself.
func (d *podDecoder) individualise(pod *v1.Pod) (err error) {
	pod.Status.Conditions = slices.Clone(pod.Status.Conditions)
	conditions := pod.Status.Conditions
	for _, own := range d.own {
		var when *metav1.Time
		switch string(own.name) {
		case "name":
			pod.Name = string(own.text)
		case "uid":
			pod.UID = types.UID(own.text)
		case "nodeName":
			pod.Spec.NodeName = string(own.text)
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
			err = errors.Join(err, parseTime(own.text, when))
		}
	}
	return err
}
