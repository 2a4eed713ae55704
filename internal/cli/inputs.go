package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/internal/source"
)

// inputs are the flags that every question shares, and the way to what they name.
type inputs struct {
	cmd  *cobra.Command
	kube *genericclioptions.ConfigFlags

	files         []string
	recursive     bool
	kustomization string
	snapshots     []string
	configFile    string
	allNamespaces bool
}

// addInputFlags adds -f, -R, -k, --snapshot, --config, -A and kubectl's connection flags.
func addInputFlags(cmd *cobra.Command) *inputs {
	in := &inputs{cmd: cmd, kube: genericclioptions.NewConfigFlags(true)}
	flags := cmd.Flags()
	flags.StringSliceVarP(&in.files, "filename", "f", nil, "")
	flags.BoolVarP(&in.recursive, "recursive", "R", false, "")
	flags.StringVarP(&in.kustomization, "kustomize", "k", "", "")
	flags.StringArrayVar(&in.snapshots, "snapshot", nil, "")
	flags.StringVar(&in.configFile, "config", "", "")
	flags.BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "")
	in.kube.AddFlags(flags)
	return in
}

// hasManifests reports whether -f or -k was given.
func (in *inputs) hasManifests() bool { return len(in.files) > 0 || in.kustomization != "" }

// hasSnapshot reports whether the cluster comes from files.
func (in *inputs) hasSnapshot() bool { return len(in.snapshots) > 0 }

// manifests reads and validates what -f and -k name: nothing, if neither was given.
func (in *inputs) manifests() ([]*source.Manifest, error) {
	return source.ReadManifests(in.cmd.Context(), source.Files{Paths: in.files, Stdin: in.cmd.InOrStdin(), Namespace: in.namespace()})
}

// snapshot reads the cluster from --snapshot, or else from the kubeconfig context.
func (in *inputs) snapshot() (*source.Snapshot, error) {
	return source.ReadSnapshot(in.cmd.Context(), source.Files{Paths: in.snapshots, Stdin: in.cmd.InOrStdin()})
}

// schedulerConfig reads --config. It returns nil if that was not given.
func (in *inputs) schedulerConfig() (*configv1.KubeSchedulerConfiguration, error) {
	if in.configFile == "" {
		return nil, nil
	}
	return source.ReadConfig(in.configFile)
}

// namespace is where manifests and KIND/NAME arguments that name none belong.
func (in *inputs) namespace() string {
	if *in.kube.Namespace != "" {
		return *in.kube.Namespace
	}
	return "default"
}

// shownNamespace is the part of the cluster to report on; "" means all of it.
func (in *inputs) shownNamespace() string {
	if in.allNamespaces {
		return ""
	}
	return *in.kube.Namespace
}
