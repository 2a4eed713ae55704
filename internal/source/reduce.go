package source

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	stdjson "encoding/json"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// DigestAnnotation, in a reduced pod template, sums up the fields that were
// dropped from it. Two reduced templates are equal if the whole ones were.
//
// It has 32 bits, as the pod-template-hash label has: enough to notice a change,
// and too few to confirm a guess at any but the weakest secret.
const DigestAnnotation = "berth.dev/digest"

var (
	templateShape   = sync.OnceValue(func() *rawjson.Shape { return rawjson.NewShape(api.PodTemplateFields) })
	digestPath      = []string{"metadata", "annotations", DigestAnnotation}
	lastAppliedPath = []string{"metadata", "annotations", v1.LastAppliedConfigAnnotation}
)

// The members that a reducer reads as they were given.
const (
	sawTemplate = iota
	sawLastApplied
	sawOwners
	sightings
)

// A reducer cuts objects down to what a snapshot holds. Reducing twice changes nothing more.
type reducer struct {
	digests map[string][]byte // by the dropped text, which a workload's revisions mostly share

	// scratch space
	dropped, applied, record, quoted []byte
	seen                             [sightings]rawjson.Sighting
}

// reduce returns the reduced object, in dst's memory if that has room.
func (r *reducer) reduce(dst []byte, k *kind, object []byte) ([]byte, error) {
	seen := &r.seen
	reduced, err := k.shape().KeepWatching(dst[:0], object, seen[:])
	if err != nil || k == podKind {
		return reduced, err
	}
	var digest []byte
	template := seen[sawTemplate].Value
	// A snapshot's templates are reduced already, and have their digests.
	given := rawjson.Get(template, digestPath...)
	if given != nil && seen[sawTemplate].Intact {
		digest = given
	} else if template != nil {
		if digest, err = r.digest(template); err != nil {
			return nil, err
		}
		reduced = rawjson.Set(reduced, digest, k.digest...)
	}
	reduced = r.keepOwners(reduced, k, object, seen[sawOwners].Value, digest)

	// The record of the last apply tells the next one which fields to remove.
	// It is a whole manifest, secrets and all, so it is reduced in the same way.
	annotation := seen[sawLastApplied].Value
	if annotation == nil {
		return reduced, nil
	}
	r.applied, _ = jsontext.AppendUnquote(r.applied[:0], annotation) // what is invalid comes back as U+FFFD
	record, err := k.shape().KeepWatching(r.record[:0], r.applied, seen[:])
	if err != nil {
		return reduced, nil // kubectl could not use it either
	}
	r.record = record
	if template != nil && given == nil {
		if other := r.equivalentDigest(template, seen[sawTemplate].Value, digest); other != nil {
			record = rawjson.Set(record, other, k.digest...)
		}
	}
	if !bytes.Equal(record, r.applied) {
		r.quoted, _ = jsontext.AppendQuote(r.quoted[:0], record)
		annotation = r.quoted
	}
	return rawjson.Set(reduced, annotation, lastAppliedPath...), nil
}

func (k *kind) templatePath(within ...string) []string {
	return append(k.template[:len(k.template):len(k.template)], within...)
}

// digest returns a template's digest as a JSON string.
func (r *reducer) digest(template []byte) ([]byte, error) {
	dropped, err := templateShape().Rest(r.dropped[:0], template)
	if err != nil {
		return nil, err
	}
	r.dropped = dropped
	if digest := rawjson.Get(template, digestPath...); digest != nil && string(dropped) == "{}" {
		return slices.Clone(digest), nil // reduced already
	}
	if digest, ok := r.digests[string(dropped)]; ok {
		return digest, nil
	}

	// A manifest and its stored object must agree, so spell out the defaults, in one order.
	holder := &v1.ReplicationController{Spec: v1.ReplicationControllerSpec{Template: &v1.PodTemplateSpec{}}}
	if err := json.Unmarshal(dropped, holder.Spec.Template, lenient); err != nil {
		return nil, err
	}
	admission.Default(holder)
	canonical, err := stdjson.Marshal(holder.Spec.Template)
	if err == nil {
		canonical, err = templateShape().Rest(nil, canonical)
	}
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(canonical)
	digest := rawjson.Quote(hex.EncodeToString(sum[:4]))
	if r.digests == nil {
		r.digests = map[string][]byte{}
	}
	r.digests[string(dropped)] = digest
	return digest, nil
}

// equivalentDigest returns the digest of the template last applied if that is not
// the live one's, and yet applying it again would change nothing. So it is when
// something else has added to the template, as "kubectl set env" does.
func (r *reducer) equivalentDigest(live, applied, liveDigest []byte) []byte {
	appliedDigest, err := r.digest(applied)
	if err != nil || slices.Equal(appliedDigest, liveDigest) {
		return nil
	}
	merged, err := strategicpatch.StrategicMergePatch(live, applied, v1.PodTemplateSpec{})
	if err != nil {
		return nil
	}
	if mergedDigest, err := r.digest(merged); err != nil || !slices.Equal(mergedDigest, liveDigest) {
		return nil
	}
	return appliedDigest
}
