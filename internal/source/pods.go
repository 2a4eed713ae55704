package source

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// ownFields are those in which a workload's pods differ: those of [object.Identity], and the labels and claims that go with an ordinal.
var ownFields = sync.OnceValue(func() *rawjson.Shape {
	return rawjson.NewShape(`metadata{name uid creationTimestamp
			labels{statefulset.kubernetes.io/pod-name apps.kubernetes.io/pod-index batch.kubernetes.io/job-completion-index}
			annotations{batch.kubernetes.io/job-completion-index}}
		spec{nodeName volumes{persistentVolumeClaim{claimName}}
			affinity{nodeAffinity{requiredDuringSchedulingIgnoredDuringExecution{nodeSelectorTerms{matchFields{values}}}}}}
		status{startTime conditions{lastTransitionTime} containerStatuses{restartCount} initContainerStatuses{restartCount}}`)
})

// A podDecoder decodes the first pod of each shape, and reads only the identity of the others.
// Replicas come one after another, so it first compares each pod with the one before.
type podDecoder struct {
	values    *rawjson.Decoder
	budget    *budget
	namespace string
	models    *rawjson.Interned[model] // by their reduced text, less the ownFields

	last        model
	kept, given rawjson.Stencil // of last: reduced, and as the input has it
	triedGiven  bool
	reduced     []byte // scratch space
	seen        [sightings]rawjson.Sighting

	pods      []object.Pod // not yet handed out
	nodeNames rawjson.Interned[string]
	lastTime  struct {
		text []byte
		object.Time
	}
}

// A model is what the first pod of a shape tells of the rest.
type model struct {
	shape  *v1.Pod
	pinned bool
}

// Pods are allocated in runs, which is quicker. With its header, a run just fills one of the allocator's sizes.
const podRun = 255

func (d *podDecoder) decode(text []byte) (*object.Pod, error) {
	if len(d.pods) == 0 {
		d.pods = make([]object.Pod, podRun)
	}
	pod := &d.pods[0]
	d.pods = d.pods[1:]
	for _, like := range [...]*rawjson.Stencil{&d.kept, &d.given} { // a snapshot's pods are reduced already
		if like.Match(text) && d.replica(pod, like.Holes()) {
			return pod, nil
		}
	}
	reduced, err := podKind.shape().KeepWatching(d.reduced[:0], text, d.seen[:])
	if err != nil {
		return nil, err
	}
	d.reduced = reduced
	if !d.kept.Match(reduced) || !d.replica(pod, d.kept.Holes()) {
		return pod, d.decodeUnlike(pod, reduced)
	}
	if !d.triedGiven {
		d.triedGiven = true
		// With more holes, some are in conditions that are dropped.
		if d.given.Cut(text, ownFields()); !d.given.SameHoles(&d.kept) {
			d.given.Reset()
		}
	}
	return pod, nil
}

// decodeUnlike decodes a pod that is no replica of the one before.
func (d *podDecoder) decodeUnlike(pod *object.Pod, reduced []byte) error {
	d.given.Reset()
	d.triedGiven = false
	d.kept.Cut(reduced, ownFields())
	key := rawjson.FingerprintOf(d.kept.Text())
	var known bool
	if d.last, known = d.models.Get(key); known && d.replica(pod, d.kept.Holes()) {
		return nil
	}
	whole := new(v1.Pod)
	err := d.budget.admit(reduced, ordinaryValues)
	if err == nil {
		err = d.values.Decode(reduced, whole)
	}
	if err != nil {
		d.kept.Reset()
		return err
	}
	whole.SetGroupVersionKind(podKind.GroupVersionKind())
	whole.Namespace = cmp.Or(whole.Namespace, d.namespace)
	*pod = object.Split(whole)

	// The shape is a model only if it has kept nothing that was cut from its text.
	var again object.Pod
	if d.last = (model{pod.Shape, pod.Pinned}); !d.replica(&again, d.kept.Holes()) {
		d.kept.Reset()
		return nil
	}
	if first := d.models.Keep(key, d.last); first != d.last { // another goroutine has just decoded its like
		if d.last = first; d.replica(&again, d.kept.Holes()) {
			*pod = again
		}
	}
	return nil
}

// replica makes a pod from the last model and what is in its holes. It reports false for anything out of the ordinary.
func (d *podDecoder) replica(pod *object.Pod, holes []rawjson.Hole) bool {
	*pod = object.Pod{Shape: d.last.shape}
	pod.Terminating, pod.Pinned = pod.Shape.DeletionTimestamp != nil, d.last.pinned
	var pin []byte
	for i := range holes {
		own := &holes[i]
		var err error
		switch own.Name {
		case "name":
			pod.Name = d.values.Unique(own.Text)
		case "uid":
			object.SetUID(&pod.Identity, own.Text)
		case "nodeName":
			pod.NodeName = d.nodeName(own.Text)
		case "values":
			pin = own.Text
		case "creationTimestamp":
			pod.CreationTimestamp, err = d.time(own.Text)
		case "startTime":
			pod.Started, err = d.time(own.Text)
		case "lastTransitionTime":
			var changed object.Time
			changed, err = d.time(own.Text)
			pod.SetChanged(own.Index, changed)
		case "restartCount":
			var count int64
			count, err = strconv.ParseInt(string(own.Text), 10, 32)
			pod.SetRestarts(own.List == "initContainerStatuses", own.Index, int32(count))
		default:
			if !d.vary(pod, own) {
				return false
			}
		}
		if err != nil || len(own.Text) == 0 {
			return false
		}
	}
	stored := pod.HasUID() || pod.CreationTimestamp != 0
	return stored == (pod.Shape.UID != "") && pod.Pinned == (pin != nil) && (pin == nil || string(pin) == pod.NodeName)
}

// vary gives a pod a label, annotation or claim of its own. If the model has another, the pod needs a shape of its own too.
func (d *podDecoder) vary(pod *object.Pod, own *rawjson.Hole) (ok bool) {
	model := d.last.shape
	fork := func() *v1.Pod {
		if pod.Shape == model {
			pod.Shape = new(*model)
		}
		return pod.Shape
	}
	if own.Name == "claimName" {
		if own.Index >= len(model.Spec.Volumes) || model.Spec.Volumes[own.Index].PersistentVolumeClaim == nil {
			return false
		}
		if claim := *model.Spec.Volumes[own.Index].PersistentVolumeClaim; claim.ClaimName != string(own.Text) {
			spec := &fork().Spec
			if &spec.Volumes[0] == &model.Spec.Volumes[0] {
				spec.Volumes = slices.Clone(spec.Volumes)
			}
			claim.ClaimName = d.values.Unique(own.Text)
			spec.Volumes[own.Index].PersistentVolumeClaim = new(claim)
		}
		return true
	}
	entries := func(shape *v1.Pod) *map[string]string {
		if own.In == "labels" {
			return &shape.Labels
		}
		return &shape.Annotations
	}
	value, ok := (*entries(model))[own.Name]
	if ok && value != string(own.Text) {
		m := entries(fork())
		if reflect.ValueOf(*m).UnsafePointer() == reflect.ValueOf(*entries(model)).UnsafePointer() {
			*m = maps.Clone(*m)
		}
		(*m)[own.Name] = d.values.Common(own.Text)
	}
	return ok
}

// time parses a time unless it is the last one, for a pod often starts in the second that it is made.
func (d *podDecoder) time(text []byte) (object.Time, error) {
	if last := &d.lastTime; !bytes.Equal(text, last.text) {
		var t time.Time
		if err := t.UnmarshalText(text); err != nil {
			return 0, err
		}
		last.text, last.Time = append(last.text[:0], text...), object.TimeOf(t)
	}
	return d.lastTime.Time, nil
}

func (d *podDecoder) nodeName(text []byte) string {
	key := rawjson.FingerprintOf(text)
	name, ok := d.nodeNames.Get(key)
	if !ok {
		name = d.nodeNames.Keep(key, d.values.Unique(text))
	}
	return name
}
