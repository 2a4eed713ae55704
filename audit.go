package berth

import (
	"context"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/question/audit"
)

// AuditRules lists what [Cluster.Audit] looks for.
func AuditRules() []answer.Rule { return slices.Clone(audit.Rules) }

// AuditOptions say how much [Cluster.Audit] finds out.
type AuditOptions struct {
	Options
	Map bool // add the node map
}

// Audit finds pods that have drifted from their rules, room that is wasted, and evictions that would put either right.
func (c *Cluster) Audit(ctx context.Context, manifests *Manifests, o AuditOptions) (*answer.Audit, error) {
	return ask(ctx, c, manifests, o.Options, audit.Run, audit.Options{Namespace: o.Namespace, Allow: o.allow(), Progress: o.Progress, Map: o.Map})
}
