package shape

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
)

// Load returns an engine that knows the scenario's cluster and nothing of its backlog.
func (s *Scenario) Load() (*engine.Cluster, error) {
	config, err := profile.NewConfig(s.Config, release.Default)
	if err != nil {
		return nil, err
	}
	cluster := engine.New(config)
	for _, object := range s.Cluster {
		cluster.Apply(object)
	}
	for _, claim := range s.Claims {
		cluster.Apply(claim)
	}
	return cluster, nil
}

// A Run is the engine's work on a backlog.
type Run struct {
	Decisions, Placed int
	Spent             time.Duration // from each pod entering the engine to its reservation, summed
}

// Microseconds is the mean time of a decision.
func (r Run) Microseconds() float64 { return r.Spent.Seconds() * 1e6 / float64(r.Decisions) }

// Drive decides and reserves the backlog in order. A pod that preempts is decided
// twice, as by kube-scheduler. Taking in changes to the cluster is not timed;
// kube-scheduler's algorithm time leaves that out too.
func (s *Scenario) Drive(cluster *engine.Cluster) (run Run) {
	origin := time.Now()
	decide := func(pod *v1.Pod) engine.Decision {
		start := time.Since(origin)
		decision := cluster.Decide(pod)
		if decision.Failure == nil {
			cluster.Reserve(pod, decision.Node)
			run.Placed++
		}
		run.Spent += time.Since(origin) - start
		run.Decisions++
		return decision
	}
	for i, pod := range s.Backlog {
		if decision := decide(pod); len(decision.Victims) > 0 {
			for _, victim := range decision.Victims {
				cluster.Delete(victim.Pod)
			}
			nominated := *pod
			nominated.Status.NominatedNodeName = decision.Node
			decide(&nominated)
		}
		switch {
		case i >= len(s.Churn):
		case s.Churn[i].Delete:
			cluster.Delete(s.Churn[i].Object)
		default:
			cluster.Apply(s.Churn[i].Object)
		}
	}
	return run
}
