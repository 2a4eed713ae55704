package cli

import (
	"fmt"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/berth-scheduler/berth/internal/release"
)

// releaseFlags say which release to answer for, if not the cluster's own.
type releaseFlags struct {
	version string
	gates   release.Gates
}

func (r *releaseFlags) register(flags *pflag.FlagSet) {
	known := fmt.Sprintf("%s to %s", release.Oldest, release.Newest)
	flags.Func("kube-version", "answer for this `RELEASE` of Kubernetes, "+known+" (default: the cluster's)", func(text string) error {
		if nearest, _ := release.Nearest(text); nearest == (release.Release{}) {
			return fmt.Errorf("it takes a release such as %s; berth knows %s", release.Default, known)
		}
		r.version = text
		return nil
	})
	addGatesFlag(flags, &r.gates)
}

func addGatesFlag(flags *pflag.FlagSet, gates *release.Gates) {
	flags.Var(cliflag.NewMapStringBool((*map[string]bool)(gates)), "feature-gates", "the cluster's feature gates that are not at their defaults, as `NAME=true|false,...`")
}

func (r *releaseFlags) addTo(c *commandLine) {
	c.add("--kube-version", r.version)
	c.add("--feature-gates", cliflag.NewMapStringBool((*map[string]bool)(&r.gates)).String())
}
