package cli

import (
	"cmp"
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

	"github.com/berth-scheduler/berth"
)

// inputs are the flags that every question shares, and the way to what they name.
type inputs struct {
	cmd  *cobra.Command
	kube *genericclioptions.ConfigFlags
	// connection holds kubectl's flags, some of which are credentials.
	connection *pflag.FlagSet

	files         []string
	recursive     bool
	kustomization string
	snapshots     []string
	adapters      []string
	without       []string
	machinesFile  string
	configFile    string
	allNamespaces bool
	chunkSize     int
	delivery      deliveryFlags
	release       releaseFlags
	allow         berth.Allow

	// wantMetrics is for a command to set: a live cluster's NodeMetrics join the snapshot.
	wantMetrics bool
	// noCluster is for a command to set: no cluster is read, and the snapshot is empty.
	noCluster bool
}

// addInputFlags adds the flags that every question takes.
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
	flags.StringArrayVar(&in.without, "without", nil, "first drain and remove the nodes of a `TARGET`: names, or a label selector (repeatable)")
	flags.BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "show every namespace, as happens without -n")
	in.addSettingsFlags()
	in.addDeliveryFlags()
	return in
}

// addSettingsFlags adds the flags for what is known of a cluster beyond its objects, and --allow.
func (in *inputs) addSettingsFlags() {
	flags := in.cmd.Flags()
	flags.StringVar(&in.machinesFile, "machines", "", "machine types and prices, as a CSV `FILE`")
	flags.StringVar(&in.configFile, "config", "", "the scheduler's KubeSchedulerConfiguration `FILE`")
	in.release.register(flags)
	in.addAllowFlag()
}

// addClusterFlags adds only the flags that say which cluster to read.
func addClusterFlags(cmd *cobra.Command) *inputs {
	in := &inputs{cmd: cmd, kube: genericclioptions.NewConfigFlags(true)}
	cmd.PreRunE = func(*cobra.Command, []string) error { return in.check() }
	flags := cmd.Flags()
	flags.StringArrayVar(&in.snapshots, "snapshot", nil, "read the cluster from a file or folder, not from the kubeconfig context (`PATH`, repeatable)")
	flags.StringArrayVar(&in.adapters, "adapters", nil, "also read the custom kinds that these adapters describe (`PATH`, repeatable)")
	flags.BoolVarP(&in.recursive, "recursive", "R", false, "read the folders of -f recursively, as those of --snapshot always are")

	connection := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	connection.IntVar(&in.chunkSize, "chunk-size", berth.DefaultPageSize, "objects to list in one request; 0 for all")
	in.kube.AddFlags(connection)
	connection.VisitAll(func(flag *pflag.Flag) {
		// All of kubectl's flags work, but they would bury berth's own in the help.
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, flag.Name)
	})
	connection.Lookup("kubeconfig").Usage = "the kubeconfig `FILE`; kubectl's other connection flags work too"
	connection.Lookup("context").Usage = "the kubeconfig context to read, by `NAME`"
	connection.Lookup("namespace").Usage = "the `NAMESPACE` to show, and that of manifests which name none"
	flags.AddFlagSet(connection)
	in.connection = connection
	return in
}

// neverEmpty are the flags for which an empty value is refused. That is most often a
// shell variable that was never set, and to pass over it would answer another question.
var neverEmpty = []string{
	"kustomize", "snapshot", "adapters", "config", "machines", "release", "base", "base-ref", "pool", "write", "listen", "save-dir",
}

func isEmpty(flag *pflag.Flag) bool {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return len(list.GetSlice()) == 0 || slices.Contains(list.GetSlice(), "")
	}
	return flag.Value.String() == ""
}

// check refuses flags that contradict each other or name nothing.
func (in *inputs) check() error {
	given := in.cmd.Flags().Changed
	for _, name := range neverEmpty {
		if flag := in.cmd.Flag(name); given(name) && isEmpty(flag) {
			return fmt.Errorf("-%s is empty", cmp.Or(flag.Shorthand, "-"+name))
		}
	}
	switch {
	case slices.Contains(in.files, ""):
		return errors.New("-f is empty")
	case slices.Contains(in.adapters, "-"):
		return errors.New("--adapters cannot read standard input")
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
