package berth

import (
	"context"
	"errors"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/question/drill"
)

// An Action is what a drill does to nodes: [Lose], [Drain], [Cordon], or what [ParseTaint] or [ParseLabel] returns.
type Action interface {
	action() (disruption.Action, error)
}

// Lose makes nodes fail. They stay in the cluster, tainted, as they really do.
type Lose struct {
	// Deleted removes them and their pods at once instead, as when spot capacity is taken back.
	Deleted bool
}

func (l Lose) action() (disruption.Action, error) { return disruption.Lose(l), nil }

// Drain cordons nodes and evicts their pods under the disruption budgets, as kubectl drain does.
type Drain struct {
	// Upgrade cordons each node only when its turn comes, and brings it back once it is empty.
	Upgrade bool
	// Parallel is how many nodes are drained at a time. If 0, it is Surge, and at least 1.
	Parallel int
	// Surge is how many extra nodes an upgrade may have at a time, each of which replaces one. It implies Upgrade.
	Surge int
}

func (d Drain) action() (disruption.Action, error) {
	if d.Parallel < 0 || d.Surge < 0 {
		return nil, errors.New("a drain's Parallel and Surge cannot be negative")
	}
	return disruption.Drain(d), nil
}

// Cordon marks nodes unschedulable. The drill says which of their pods could not come back.
type Cordon struct{}

func (Cordon) action() (disruption.Action, error) { return disruption.Cordon{}, nil }

type parsed struct{ disruption.Action }

func (p parsed) action() (disruption.Action, error) { return p.Action, nil }

// ParseTaint returns the action of giving nodes a taint, written KEY=VALUE:EFFECT or KEY:EFFECT.
func ParseTaint(text string) (Action, error) {
	taint, err := disruption.ParseTaint(text)
	return parsed{taint}, err
}

// ParseLabel returns the action of setting a label of nodes, written KEY=VALUE, or of removing it, written KEY-.
func ParseLabel(text string) (Action, error) {
	label, err := disruption.ParseLabel(text)
	return parsed{label}, err
}

// DrillOptions say what [Cluster.Drill] does. The zero value loses every node and every zone in turn.
type DrillOptions struct {
	Options
	// Action is Lose if nil.
	Action Action
	// Targets are node names and label selectors, in which zone= is short for the standard zone label.
	// Without any, the action is done to each node in turn and, if it is a loss, to each zone.
	Targets []string
	// Brief can save most of the work on a large cluster. A drill without targets then gives no scenario in
	// detail, and a loss of more than [answer.LargeLoss] pods may leave out the nodes that they move to.
	Brief bool
	Map   bool // add the node map, before and after each detailed scenario
}

// Drill says what happens when nodes fail, are drained, or change, once the manifests are applied.
func (c *Cluster) Drill(ctx context.Context, manifests *Manifests, o DrillOptions) (*answer.Drill, error) {
	if o.Action == nil {
		o.Action = Lose{}
	}
	action, err := o.Action.action()
	if err != nil {
		return nil, err
	}
	return ask(ctx, c, manifests, o.Options, drill.Run, drill.Options{
		Namespace: o.Namespace, Allow: o.allow(), Progress: o.Progress, Action: action, Target: o.Targets, Brief: o.Brief, Map: o.Map,
	})
}
