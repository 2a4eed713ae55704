package berth

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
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
