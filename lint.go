package berth

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/question/lint"
)

// Policies are outcomes that workloads are held to, and rules that are switched off.
type Policies struct{ read lint.Options }

// ReadPolicies reads files of the kind Policy, of berth.dev/v1.
func ReadPolicies(ctx context.Context, files Files) (*Policies, error) {
	var p Policies
	if err := p.read.Load(ctx, files.source()); err != nil {
		return nil, err
	}
	return &p, nil
}

// LintRules lists the rules that [Cluster.Lint] has without any policy.
func LintRules() []answer.Rule { return slices.Clone(lint.Rules) }

// LintOptions say what [Cluster.Lint] checks.
type LintOptions struct {
	Options
	Policies *Policies
	Disabled []string // the names of rules to skip
}

// Lint finds placement rules that do something other than they appear to, in the manifests or, without any, in the cluster.
func (c *Cluster) Lint(ctx context.Context, manifests *Manifests, o LintOptions) (*answer.Lint, error) {
	if c.unknown && manifests == nil {
		return nil, errors.New("there are no manifests or cluster to lint")
	}
	return ask(ctx, c, manifests, o.Options, lint.Run, o.lint(c))
}

func (o LintOptions) lint(c *Cluster) (options lint.Options) {
	if o.Policies != nil {
		options = o.Policies.read
	}
	options.Cluster, options.Namespace, options.Allow = !c.unknown, o.Namespace, o.allow()
	options.Disabled = slices.Concat(o.Disabled, options.Disabled)
	return options
}
