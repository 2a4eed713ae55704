package why

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A library finds objects as the user gave them: in a manifest, or else in the cluster.
// It is asked only between trials.
type library struct {
	world     *sim.World
	manifests map[sim.Ref]*object.Manifest
}

func newLibrary(w *sim.World, manifests []*object.Manifest) *library {
	l := &library{world: w, manifests: map[sim.Ref]*object.Manifest{}}
	for _, m := range manifests {
		if m.Unserved == "" {
			l.manifests[sim.RefOf(m.Object)] = m
		}
	}
	return l
}

// A document is an object that a patch can be written against.
type document struct {
	ref      sim.Ref
	object   runtime.Object
	manifest *object.Manifest // nil if it is the cluster's
	live     runtime.Object   // nil if the cluster lacks it
}

// document returns nil if the object is unknown.
func (l *library) document(ref sim.Ref) *document {
	doc := &document{ref: ref, live: l.world.Object(ref)}
	if wl := l.world.Workload(ref); wl != nil && wl.Unchecked == "" {
		if doc.live = wl.Object; doc.live == nil {
			doc.live = reconstruct(wl)
		}
	}
	doc.object = doc.live
	if doc.manifest = l.manifests[ref]; doc.manifest != nil {
		doc.object = doc.manifest.Object
	}
	if doc.object == nil {
		return nil
	}
	return doc
}

// reconstruct makes up the object of a workload that a snapshot shows only by its pods, where those tell enough.
func reconstruct(wl *sim.Workload) runtime.Object {
	if !wl.Adapter.Deploys() && !wl.Is(kinds.PerNode) {
		return nil
	}
	meta, template := metav1.ObjectMeta{Namespace: wl.Namespace, Name: wl.Name}, wl.Template().DeepCopy()
	template.Labels = diagnose.StableLabels(template.Labels)
	diagnose.Tidy(&template.Spec)
	selector := &metav1.LabelSelector{MatchLabels: maps.Clone(template.Labels)}
	if wl.Is(kinds.PerNode) {
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: *template}}
	}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(wl.Replicas)), Selector: selector, Template: *template}}
}

// effectOf is the same for remedies that make the same of the same objects, however they are worded.
func (l *library) effectOf(m *diagnose.Remedy) string {
	made := slices.Clone(m.Creates)
	for _, e := range m.Edits {
		if doc := l.document(e.Ref); doc != nil {
			made = append(made, doc.object.DeepCopyObject())
			e.Apply(made[len(made)-1])
		}
	}
	text, _ := json.Marshal(made) // Kubernetes' own types
	return fmt.Sprintf("%s %x", m.Subject.Rule, sha256.Sum256(text))
}

// A patch is the change to one document, and what comes of applying it.
type patch struct {
	*document
	difference
	recreate  bool
	keepsPods bool // it can be recreated around its pods
	patched   runtime.Object
	rewritten *object.Manifest // if the document is a manifest
}

func (p *patch) touchesTemplate() bool {
	return slices.ContainsFunc(p.operations, func(o answer.Operation) bool { return strings.Contains(o.Path, "/template/") })
}

// outdatesClaimOf reports whether it changes a template from which a pod has had its claim made already.
func (p *patch) outdatesClaimOf(pod *sim.Pod) bool {
	return p.ref.Kind == api.ResourceClaimTemplates.Kind && p.ref.Namespace == pod.Namespace && len(pod.Pod.Status.ResourceClaimStatuses) > 0 &&
		slices.ContainsFunc(pod.Spec.ResourceClaims, func(c v1.PodResourceClaim) bool { return ptr.Deref(c.ResourceClaimTemplateName, "") == p.ref.Name })
}

// A draft is a fix that has yet to be tried.
type draft struct {
	patches []*patch
	creates []runtime.Object
}

// draft writes remedies as patches. It fails if one of them changes nothing, makes an object invalid or risks data.
func (l *library) draft(remedies []*diagnose.Remedy) (*draft, bool) {
	d := &draft{}
	edited := map[sim.Ref]runtime.Object{}
	var documents []*document
	for _, m := range remedies {
		d.creates = append(d.creates, m.Creates...)
		effective := len(m.Edits) == 0
		for _, e := range m.Edits {
			if edited[e.Ref] == nil {
				doc := l.document(e.Ref)
				if doc == nil {
					continue
				}
				documents, edited[e.Ref] = append(documents, doc), doc.object
			}
			object := edited[e.Ref].DeepCopyObject()
			e.Apply(object)
			effective = effective || !reflect.DeepEqual(object, edited[e.Ref])
			edited[e.Ref] = object
		}
		if !effective {
			return nil, false
		}
	}
	for _, doc := range documents {
		p, err := doc.patchTo(edited[doc.ref])
		if err != nil {
			return nil, false
		}
		if wl := l.world.Workload(doc.ref); p.recreate && !p.keepsPods && wl != nil && wl.Is(kinds.Ordinal) && wl.Ready() > 0 {
			return nil, false // deleting it would stop every member at once, and may delete their volumes
		}
		if len(p.operations) > 0 {
			d.patches = append(d.patches, p)
		}
	}
	return d, true
}

// patchTo returns the patch that gives an edited object. What goes on trial is the outcome of applying that patch.
func (doc *document) patchTo(edited runtime.Object) (*patch, error) {
	p := &patch{document: doc}
	was, will := defaulted(doc.object), defaulted(edited)
	if faults := admission.Validate(will); len(faults) > len(admission.Validate(was)) {
		return nil, faults[0]
	}
	p.recreate = len(admission.ValidateUpdate(will, was)) > 0
	if set, ok := will.(*appsv1.StatefulSet); ok && p.recreate {
		p.keepsPods = len(admission.ValidateUpdate(managedAs(was, set), set)) == 0
	}
	if job, ok := edited.(*batchv1.Job); ok && p.recreate && !ptr.Deref(job.Spec.ManualSelector, false) {
		// The server ties these to the UID, and refuses them in a new Job.
		job.Spec.Selector, job.Spec.Template.Labels = nil, diagnose.StableLabels(job.Spec.Template.Labels)
	}

	before, err := json.Marshal(doc.object)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(edited)
	if err != nil {
		return nil, err
	}
	given := before
	if doc.manifest != nil {
		given = doc.manifest.JSON()
	}
	p.difference = differenceOf(given, before, after, doc.manifest == nil)
	if doc.ref.Kind == kinds.Pod {
		p.recreate = slices.ContainsFunc(p.operations, func(o answer.Operation) bool {
			return !strings.HasPrefix(o.Path, "/spec/schedulingGates") && !strings.HasPrefix(o.Path, "/metadata/labels")
		})
	}

	text, err := applyPatch(given, p.operations)
	if err != nil {
		return nil, err
	}
	if doc.manifest != nil {
		p.rewritten, err = doc.manifest.Rewritten(text)
		return p, err
	}
	p.patched = reflect.New(reflect.TypeOf(doc.object).Elem()).Interface().(runtime.Object)
	return p, json.Unmarshal(text, p.patched)
}

// managedAs returns a copy of a StatefulSet with another's podManagementPolicy. Its pods do not show that, so a new one adopts them.
func managedAs(object runtime.Object, other *appsv1.StatefulSet) *appsv1.StatefulSet {
	set := new(*object.(*appsv1.StatefulSet))
	set.Spec.PodManagementPolicy = other.Spec.PodManagementPolicy
	return set
}

func defaulted(object runtime.Object) runtime.Object {
	object = object.DeepCopyObject()
	admission.Default(object)
	return object
}

func applyPatch(text []byte, operations []answer.Operation) ([]byte, error) {
	var steps jsonpatch.Patch
	for _, o := range operations {
		step := jsonpatch.Operation{"op": quoted(o.Op), "path": quoted(o.Path)}
		if o.Value != nil {
			step["value"] = new(json.RawMessage(o.Value))
		}
		steps = append(steps, step)
	}
	return steps.Apply(text)
}

func quoted(s string) *json.RawMessage {
	text, _ := json.Marshal(s) // a string always can be
	return new(json.RawMessage(text))
}

// enact makes the draft's changes, applies the manifests and settles.
func (d *draft) enact(w *sim.World, manifests []*object.Manifest) error {
	manifests, changed := slices.Clone(manifests), slices.Clone(d.creates)
	for _, p := range d.patches {
		if p.live != nil && p.keepsPods && p.rewritten != nil {
			changed = append(changed, managedAs(p.live, p.rewritten.Object.(*appsv1.StatefulSet)))
		} else if p.live != nil && !p.keepsPods && (p.recreate || p.ref.Kind == kinds.Pod) {
			w.Delete(p.live)
		}
		switch i := slices.Index(manifests, p.manifest); {
		case p.rewritten == nil:
			changed = append(changed, p.patched)
		case i < 0:
			manifests = append(manifests, p.rewritten)
		default:
			manifests[i] = p.rewritten
		}
	}
	for _, object := range changed {
		if _, err := w.Put(object); err != nil {
			return err
		}
	}
	_, err := w.Install(manifests)
	return err
}

func (d *draft) changes() []answer.Change {
	changes := make([]answer.Change, 0, len(d.creates)+len(d.patches)) // never nil, which JSON leaves out
	for _, object := range d.creates {
		text, _ := json.Marshal(object) // one of Kubernetes' own types
		changes = append(changes, answer.Change{Create: withoutBlanks(text)})
	}
	for _, p := range d.patches {
		c := answer.Change{Kind: p.ref.Kind, Namespace: p.ref.Namespace, Name: p.ref.Name, Patch: p.operations, Recreate: p.recreate, KeepsPods: p.keepsPods, Owner: p.owner()}
		if strings.HasPrefix(p.operations[0].Path, "/status/") {
			c.Subresource = "status"
		}
		for _, h := range p.hunks {
			if p.manifest != nil {
				c.File, h.Line = p.manifest.File, p.manifest.LineOf(h.at)
			}
			c.Diff = append(c.Diff, h.render())
		}
		changes = append(changes, c)
	}
	return changes
}

// owner says where to make a change that would not last if it were made to the cluster's object.
func (doc *document) owner() string {
	if _, ok := doc.object.(*v1.Node); ok {
		return ""
	}
	var template, release, application, controller string
	if doc.manifest != nil {
		template = doc.manifest.Template
	}
	for _, object := range []runtime.Object{doc.object, doc.live} {
		meta, ok := object.(metav1.Object)
		if !ok {
			continue
		}
		annotations, labels := meta.GetAnnotations(), meta.GetLabels()
		if name := annotations["meta.helm.sh/release-name"]; name != "" {
			release = name
		} else if labels["app.kubernetes.io/managed-by"] == "Helm" && release == "" {
			release = labels["app.kubernetes.io/instance"]
		}
		if id, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":"); id != "" {
			application = id
		} else if name := labels["argocd.argoproj.io/instance"]; name != "" {
			application = name
		}
		if owner := metav1.GetControllerOfNoCopy(meta); owner != nil {
			controller = owner.Kind + " " + owner.Name
		}
	}
	var places []string
	for _, place := range [][2]string{
		{"the chart's template %s or its values", template}, {"Helm release %s", release},
		{"the source of Argo CD application %s", application}, {"its owner, %s", controller},
	} {
		if place[1] != "" {
			places = append(places, fmt.Sprintf(place[0], place[1]))
		}
	}
	return strings.Join(places, ", in ")
}
