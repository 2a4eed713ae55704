package berth

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
)

// A Ref names a pod or a workload.
type Ref struct {
	Namespace string // "default" if empty
	Kind      string // such as "Deployment"
	Name      string
}

// ParseRef reads KIND/NAME as kubectl does, such as "deploy/web". A name alone is a pod's.
func ParseRef(text, namespace string) (Ref, error) {
	ref, err := why.ParseTarget(text, namespace)
	return Ref{Namespace: ref.Namespace, Kind: ref.Kind, Name: ref.Name}, err
}

func (r Ref) ref() sim.Ref {
	return sim.Ref{Namespace: cmp.Or(r.Namespace, metav1.NamespaceDefault), Kind: r.Kind, Name: r.Name}
}

// WhyOptions say what [Cluster.Why] explains.
type WhyOptions struct {
	Options
	// Target is what to explain. Without one, it is the pods of the manifests or, without those, all that are Pending.
	Target *Ref
	Trace  bool // add how every node came out for each pod that is pending
	Timing bool // add the time spent deciding
	Map    bool // add the node map
}

// Why says why pods are Pending, with fixes that have been tried on the model, or why they landed where they did.
func (c *Cluster) Why(ctx context.Context, manifests *Manifests, o WhyOptions) (*answer.Why, error) {
	options := why.Options{Namespace: o.Namespace, Allow: o.allow(), Trace: o.Trace, Timing: o.Timing, Map: o.Map}
	if o.Target != nil {
		options.Target = new(o.Target.ref())
	}
	return ask(ctx, c, manifests, o.Options, why.Explain, options)
}

// ErrConfined is how [Load] fails for a user who may not list nodes, or the pods of every namespace.
var ErrConfined = source.ErrConfined

// WhyConfined is [Cluster.Why] for such a user. It reads one namespace, and explains what it can from the pods'
// conditions and events, the claims and the quotas. It offers no fix, and its answer is never OK. Target may be nil.
func WhyConfined(ctx context.Context, live Live, namespace string, target *Ref) (*answer.Why, error) {
	if live.Config == nil || namespace == "" {
		return nil, errors.New("a live cluster needs a Config and a namespace")
	}
	snapshot, events, err := source.ReadNamespace(ctx, source.Live{Config: live.Config}, namespace)
	if err != nil {
		return nil, err
	}
	gaps := snapshot.Gaps
	// A class that berth cannot see is not missing.
	for _, r := range api.All {
		if !r.Namespaced {
			snapshot.Gaps = append(snapshot.Gaps, object.Gap{Resource: r.String(), Text: "no permission to list " + r.String()})
		}
	}
	w, err := sim.Load(snapshot, sim.Settings{})
	if err != nil {
		return nil, err
	}
	var ref *sim.Ref
	if target != nil {
		ref = new(target.ref())
	}
	return why.ExplainConfined(w, events, gaps, namespace, ref)
}
