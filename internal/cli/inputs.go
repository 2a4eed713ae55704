package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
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
	machinesFile  string
	configFile    string
	allNamespaces bool
	chunkSize     int
	delivery      deliveryFlags
	release       releaseFlags
	allow         finding.Allow

	// wantMetrics is for a command to set: a live cluster's NodeMetrics join the snapshot.
	wantMetrics bool
	// noCluster is for a command to set: no cluster is read, and the snapshot is empty.
	noCluster bool
}

// addInputFlags adds -f, -R, -k, --snapshot, --config, -A and kubectl's connection flags.
func addInputFlags(cmd *cobra.Command) *inputs {
	in := addClusterFlags(cmd)
	flags := cmd.Flags()
	flags.FuncP("filename", "f", "what would be applied: a file, folder or URL, or - for standard input (`PATH`, repeatable)", func(paths string) error {
		if paths == "" {
			in.files = append(in.files, "") // kubectl's kind of flag would drop it, and it must be refused
			return nil
		}
		list, err := csv.NewReader(strings.NewReader(paths)).Read()
		in.files = append(in.files, list...)
		return err
	})
	flags.StringVarP(&in.kustomization, "kustomize", "k", "", "apply the kustomization in `DIR`")
	flags.StringVar(&in.machinesFile, "machines", "", "machine types and prices, as a CSV `FILE`")
	flags.StringVar(&in.configFile, "config", "", "a KubeSchedulerConfiguration `FILE`")
	flags.BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "show every namespace, as happens without -n")
	in.release.register(flags)
	in.addAllowFlag()
	in.addDeliveryFlags()
	return in
}

// addClusterFlags adds only the flags that say which cluster to read.
func addClusterFlags(cmd *cobra.Command) *inputs {
	in := &inputs{cmd: cmd, kube: genericclioptions.NewConfigFlags(true)}
	cmd.PreRunE = func(*cobra.Command, []string) error { return in.check() }
	flags := cmd.Flags()
	flags.StringArrayVar(&in.snapshots, "snapshot", nil, "read the cluster from a file or folder, not from the kubeconfig context (`PATH`, repeatable)")
	flags.BoolVarP(&in.recursive, "recursive", "R", false, "read folders recursively")

	connection := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	connection.IntVar(&in.chunkSize, "chunk-size", 2000, "objects to list in one request; 0 for all")
	in.kube.AddFlags(connection)
	connection.VisitAll(func(flag *pflag.Flag) {
		// All of kubectl's flags work, but they would bury berth's own in the help.
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, flag.Name)
	})
	connection.Lookup("kubeconfig").Usage = "the kubeconfig `FILE`; kubectl's other connection flags work too"
	connection.Lookup("context").Usage = "the kubeconfig context to read, by `NAME`"
	connection.Lookup("namespace").Usage = "the `NAMESPACE` to show, and that of manifests which name none"
	flags.AddFlagSet(connection)
	return in
}

// check refuses input flags that contradict each other or name nothing. An empty one is most
// often a shell variable that was never set, and to pass over it would answer another question.
func (in *inputs) check() error {
	given := in.cmd.Flags().Changed
	switch {
	case slices.Contains(in.files, ""):
		return errors.New("-f is empty")
	case given("kustomize") && in.kustomization == "":
		return errors.New("-k is empty")
	case given("config") && in.configFile == "":
		return errors.New("--config is empty")
	case slices.Contains(in.snapshots, ""):
		return errors.New("--snapshot is empty")
	case given("filename") && given("kustomize"):
		return errors.New("-f and -k cannot be used together")
	case slices.Contains(in.files, "-") && slices.Contains(in.snapshots, "-"):
		return errors.New("-f and --snapshot cannot both read standard input")
	}
	return nil
}

// hasManifests reports whether -f or -k was given.
func (in *inputs) hasManifests() bool { return len(in.files) > 0 || in.kustomization != "" }

// hasSnapshot reports whether the cluster comes from files.
func (in *inputs) hasSnapshot() bool { return len(in.snapshots) > 0 }

// world reads the manifests, then the configuration and the cluster. It applies nothing.
func (in *inputs) world() (*sim.World, []*object.Manifest, error) {
	request, err := in.deliveryRequest()
	if err != nil {
		return nil, nil, err
	}
	manifests, err := in.manifests()
	if err != nil {
		return nil, nil, err
	}
	config, err := in.schedulerConfig()
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := in.snapshot()
	if err != nil {
		return nil, nil, err
	}
	settings := sim.Settings{Scheduler: config, KubeVersion: in.release.version, Gates: in.release.gates}
	if settings.Machines, err = in.machines(); err != nil {
		return nil, nil, err
	}
	w, err := sim.Load(snapshot, settings)
	if err != nil {
		return nil, nil, err
	}
	if err := source.Check(manifests, w.Release()); err != nil {
		return nil, nil, err
	}
	if _, others := w.Release().Under(in.release.gates); len(others) > 0 {
		warn(in.cmd, "these feature gates change nothing in berth: "+strings.Join(others, ", "))
	}
	if !in.hasManifests() {
		in.warnOfEmptyNamespace(w)
	}
	return w, manifests, in.prepareDelivery(w, request, manifests)
}

// warnOfEmptyNamespace keeps a misspelled -n from passing for a clean bill of health.
func (in *inputs) warnOfEmptyNamespace(w *sim.World) {
	shown := in.shownNamespace()
	if shown == "" || len(w.Workloads(shown)) > 0 {
		return
	}
	var namespaces []string
	for _, wl := range w.Workloads("") {
		namespaces = append(namespaces, wl.Namespace)
	}
	message := "namespace " + shown + " has no pods or workloads"
	if meant, ok := nearmiss.Best(shown, slices.Compact(namespaces)); ok {
		message += "; did you mean " + meant + "?"
	}
	warn(in.cmd, message)
}

// manifests reads and validates what -f and -k name: nothing, if neither was given.
func (in *inputs) manifests() ([]*object.Manifest, error) {
	files := in.filesAt(in.files)
	files.Namespace = in.namespace()
	if in.kustomization != "" {
		return source.Kustomize(in.kustomization, files)
	}
	return source.ReadManifests(in.cmd.Context(), files)
}

// snapshot reads the cluster from --snapshot, or else from the kubeconfig context, and warns of its gaps.
func (in *inputs) snapshot() (*object.Snapshot, error) {
	snapshot, err := in.readCluster()
	if err != nil {
		return nil, err
	}
	for _, gap := range snapshot.Gaps {
		warn(in.cmd, gap.Text)
	}
	return snapshot, nil
}

func (in *inputs) readCluster() (*object.Snapshot, error) {
	if in.noCluster {
		return &object.Snapshot{}, nil
	}
	update, stop := startProgress(in.cmd, "reading the cluster")
	defer stop()
	if in.hasSnapshot() {
		files := in.filesAt(in.snapshots)
		files.Progress = update
		return source.ReadSnapshot(in.cmd.Context(), files)
	}
	config, err := in.restConfig()
	if err != nil {
		return nil, err
	}
	return source.ReadLive(in.cmd.Context(), source.Live{Config: config, PageSize: in.chunkSize, Metrics: in.wantMetrics, Progress: update})
}

func (in *inputs) filesAt(paths []string) source.Files {
	return source.Files{Paths: paths, Recursive: in.recursive, Stdin: in.cmd.InOrStdin(), Validate: autoscale.Validate, Warn: func(message string) { warn(in.cmd, message) }}
}

// restConfig is the way to the live cluster.
func (in *inputs) restConfig() (*rest.Config, error) {
	config, err := in.kube.ToRESTConfig()
	if clientcmd.IsEmptyConfig(err) || err == nil && in.fellBackToLocalhost(config) {
		return nil, errors.New("no cluster to read: there is no current kubeconfig context\nhelp: give --snapshot FILE, --kubeconfig FILE or --context NAME")
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config.UserAgent = "berth/" + version()
	return config, nil
}

// fellBackToLocalhost spots kubectl's last resort, an address that no current API server listens on.
func (in *inputs) fellBackToLocalhost(config *rest.Config) bool {
	raw, _ := in.kube.ToRawKubeConfigLoader().RawConfig() // ToRESTConfig has loaded it
	return config.Host == "http://localhost:8080" && *in.kube.APIServer == "" && raw.CurrentContext == "" && *in.kube.Context == ""
}

// schedulerConfig reads --config. It returns nil if that was not given.
func (in *inputs) schedulerConfig() (*configv1.KubeSchedulerConfiguration, error) {
	if in.configFile == "" {
		return nil, nil
	}
	return source.ReadConfig(in.configFile)
}

// namespace is where manifests and KIND/NAME arguments that name none belong.
// With a snapshot, whatever context happens to be current has no say in it.
func (in *inputs) namespace() string {
	if *in.kube.Namespace != "" {
		return *in.kube.Namespace
	}
	if !in.hasSnapshot() || *in.kube.Context != "" {
		if namespace, _, err := in.kube.ToRawKubeConfigLoader().Namespace(); err == nil {
			return namespace
		}
	}
	return "default" // a broken kubeconfig is reported if the cluster is read
}

// shownNamespace is the part of the cluster to report on; "" means all of it.
func (in *inputs) shownNamespace() string {
	if in.allNamespaces {
		return ""
	}
	return *in.kube.Namespace
}
