package source

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.WithUnmarshalers(boundedQuantities))

// A snapshotDecoder reduces objects and decodes what is left. Parts with the
// same text are decoded once and shared, which is most of every pod.
type snapshotDecoder struct {
	reducer
	budget  *budget
	files   Files
	reduced []byte
	values  *rawjson.Decoder
	pods    podDecoder
}

func newSnapshotPipeline(files Files) *pipeline[entry] {
	in := &input{cluster: true, budget: newBudget(maxClusterText)}
	codec, models := newCodec(), new(rawjson.Interned[model])
	return newPipelineFor(in, func() decoder[entry] {
		values := &rawjson.Decoder{Codec: codec}
		return &snapshotDecoder{
			budget: in.budget, files: files, values: values,
			pods: podDecoder{values: values, budget: in.budget, namespace: files.namespace(), models: models},
		}
	}, false)
}

// Checking JSON first would take as long as reading it, and dumps come from programs.
func (*snapshotDecoder) accepts([]byte) bool { return true }

func (d *snapshotDecoder) decode(dst []entry, o *item) ([]entry, []*Error) {
	var e entry
	var fault *Error
	switch k := kindOf(o.typeMeta); {
	case k != nil:
		e, fault = d.decodeKind(k, o)
	case strings.HasPrefix(o.apiVersion, ownGroup+"/"):
		if err := d.budget.admit(o.json, 0); err != nil {
			return dst, []*Error{o.fault("", err.Error(), "")}
		}
		e, fault = d.decodeOwn(o)
	case o.kind == "ConfigMap" && isAutoscalerStatus(o.json):
		e.other = &other{info: readAutoscalerStatus(o.json)}
	case isCustom(o) && !isMistyped(o.typeMeta):
		e = holdCustom(o)
	case isMistyped(o.typeMeta):
		if _, fault = servedAs(o, release.Oldest); fault == nil {
			return dst, nil
		}
	default:
		return dst, nil
	}
	if fault != nil {
		return dst, []*Error{fault}
	}
	return append(dst, e), nil
}

func (d *snapshotDecoder) decodeKind(k *kind, o *item) (entry, *Error) {
	var e entry
	var err error
	if k == podKind {
		e.pod, err = d.pods.decode(o.json)
	} else {
		e.other, err = d.decodeOther(k, o.json)
	}
	if err == nil && (e.pod != nil && e.pod.Name == "" || e.other != nil && e.name == "") {
		return entry{}, o.fault("metadata", "this "+o.kind+" has no metadata.name", "")
	} else if err == nil {
		return e, nil
	}
	if over, ok := errors.AsType[overLimit](err); ok {
		return entry{}, o.fault("", over.Error(), "")
	}
	return d.retry(k, o)
}

func (d *snapshotDecoder) decodeOther(k *kind, text []byte) (_ *other, err error) {
	if d.reduced, err = d.reduce(d.reduced, k, text); err != nil {
		return nil, err
	}
	if err := d.budget.admit(d.reduced, ordinaryValues); err != nil {
		return nil, err
	}
	object := k.New()
	if _, untyped := object.(*unstructured.Unstructured); untyped {
		err = unmarshal(d.reduced, object, lenient)
	} else {
		err = d.values.Decode(d.reduced, object)
	}
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind())
	meta := object.(metav1.Object)
	if k.Namespaced {
		meta.SetNamespace(cmp.Or(meta.GetNamespace(), d.files.namespace()))
	} else {
		meta.SetNamespace("")
	}
	return &other{object: object, rank: k.rank, namespace: meta.GetNamespace(), name: meta.GetName()}, nil
}

// retry takes the slow way with an object that would not decode: to read loose JSON, or else to say what is wrong.
func (d *snapshotDecoder) retry(k *kind, o *item) (entry, *Error) {
	if o.piece.isJSON && o.path == "" && !jsontext.Value(o.json).IsValid(lenient) {
		tidy, _, fault := o.piece.toJSON(nil)
		if fault != nil {
			return entry{}, fault
		}
		return d.decodeKind(k, &item{typeMeta: o.typeMeta, json: tidy, piece: o.piece})
	}
	if err := d.budget.admit(o.json, ordinaryValues); err != nil {
		return entry{}, o.fault("", err.Error(), "")
	}
	object := k.New()
	return entry{}, explain(o, object, unmarshal(o.json, object, lenient))
}

func unmarshal(text []byte, object runtime.Object, options json.Options) error {
	if custom, ok := object.(*unstructured.Unstructured); ok {
		if err := utiljson.Unmarshal(text, &custom.Object); err != nil {
			return err
		}
		return checkQuantities(custom.Object, nil)
	}
	return json.Unmarshal(text, object, json.WithUnmarshalers(boundedQuantities), options)
}

// decodeOwn reads berth's own kinds: node pools, adapters and SnapshotInfo.
func (d *snapshotDecoder) decodeOwn(o *item) (entry, *Error) {
	if o.kind != infoType.kind {
		custom := &unstructured.Unstructured{}
		if err := unmarshal(o.json, custom, nil); err != nil {
			return entry{}, explain(o, custom, err)
		}
		if errs := validateAdapter(custom); len(errs) > 0 {
			return entry{}, o.fault(errs[0].Field, errs[0].Error(), "")
		} else if adapter.Defines(custom) {
			return adapterEntry(custom), nil
		}
		if o.kind != "NodePools" {
			return entry{}, o.fault("kind", "berth has no kind "+o.apiVersion+" "+o.kind, "node pools are "+infoType.apiVersion+" NodePools")
		}
		if errs := d.files.validate(custom); len(errs) > 0 {
			return entry{}, o.fault(errs[0].Field, errs[0].Error(), "")
		}
		// They need no name, so only a copy is the same object.
		return entry{other: &other{object: custom, rank: -1, namespace: o.kind, name: cmp.Or(custom.GetName(), string(o.json))}}, nil
	}
	if o.apiVersion != infoType.apiVersion {
		return entry{}, o.fault("apiVersion", "this snapshot has the format "+o.apiVersion, "read it with the release of berth that wrote it, or a later one")
	}
	info := &snapshotInfo{}
	if err := json.Unmarshal(o.json, info, lenient); err != nil {
		return entry{}, explain(o, info, err)
	}
	return info.entry(), nil
}

const autoscalerStatus = "cluster-autoscaler-status"

// readAutoscalerStatus keeps only the groups' names and sizes: the rest may quote a cloud's errors.
func readAutoscalerStatus(configMap []byte) *snapshotInfo {
	var status string
	_ = json.Unmarshal(rawjson.Get(configMap, "data", "status"), &status) // without one, the groups are unknown
	return &snapshotInfo{ClusterAutoscaler: true, NodeGroups: readNodeGroups(status)}
}

func isAutoscalerStatus(configMap []byte) bool {
	return string(rawjson.Text(rawjson.Get(configMap, "metadata", "name"))) == autoscalerStatus
}
