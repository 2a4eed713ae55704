package berth

import (
	"context"
	"fmt"
	"strings"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
)

// A Cluster is a model of one, as it stood when it was loaded. A question leaves
// it as it was. Any goroutine may ask; questions are answered one at a time.
type Cluster struct {
	world    *sim.World
	unknown  bool // it is [NoCluster]
	warnings []string
	turn     chan struct{} // full while a question is being answered
}

// Settings are what is known of a cluster beyond its objects. All are optional.
type Settings struct {
	// Scheduler is nil for kube-scheduler's defaults.
	Scheduler *configv1.KubeSchedulerConfiguration
	// KubeVersion, such as "1.33", is the release to answer for, if not the cluster's own.
	KubeVersion string
	// FeatureGates are those that are not at their defaults.
	FeatureGates map[string]bool
	// MachinesFile holds machine types and prices, as CSV.
	MachinesFile string
}

// ReadSchedulerConfig reads a KubeSchedulerConfiguration, as strictly as kube-scheduler does.
func ReadSchedulerConfig(path string) (*configv1.KubeSchedulerConfiguration, error) {
	return source.ReadConfig(path)
}

// Load reads a cluster and builds its model.
func Load(ctx context.Context, from ClusterSource, settings Settings) (*Cluster, error) {
	if nearest, _ := release.Nearest(settings.KubeVersion); settings.KubeVersion != "" && nearest == (release.Release{}) {
		return nil, fmt.Errorf("%q is not a release such as %s", settings.KubeVersion, release.Default)
	}
	machines, err := machine.ReadFile(settings.MachinesFile)
	if err != nil {
		return nil, err
	}
	snapshot, err := from.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	_, unknown := from.(NoCluster)
	c := &Cluster{unknown: unknown, warnings: gapsOf(snapshot), turn: make(chan struct{}, 1)}
	if c.world, err = sim.Load(snapshot, sim.Settings{Scheduler: settings.Scheduler, Machines: machines, KubeVersion: settings.KubeVersion, Gates: settings.FeatureGates}); err != nil {
		return nil, err
	}
	if _, others := c.world.Release().Under(settings.FeatureGates); len(others) > 0 {
		c.warnings = append(c.warnings, "these feature gates change nothing in berth: "+strings.Join(others, ", "))
	}
	return c, nil
}

// Warnings says which settings change nothing, and what could not be listed. An answer that needs any of that has a doubt.
func (c *Cluster) Warnings() []string { return c.warnings }
