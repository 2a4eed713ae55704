package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/words"
)

// origin says which cluster a page is about, and how to make it again. Pages get passed around, so the
// command is built from the flags' values, without credentials, and never copied from the command line.
func (in *inputs) origin() report.Origin {
	c := commandLine(slices.Concat([]string{"berth"}, in.question(), in.cmd.Flags().Args()))
	in.addInputs(&c, *in.kube.Namespace)
	c.add("--allow", in.allowed())
	in.cmd.Flags().Visit(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		switch value := flag.Value.String(); {
		case in.connection.Lookup(flag.Name) != nil: // addInputs has those that are no secret
		case slices.Contains(c, "--"+flag.Name), flag.Shorthand != "" && slices.Contains(c, "-"+flag.Shorthand):
		case isList:
			c.add("--"+flag.Name, list.GetSlice()...)
		case flag.NoOptDefVal == "":
			c.add("--"+flag.Name, value)
		case value == flag.NoOptDefVal:
			c = append(c, "--"+flag.Name)
		default:
			c = append(c, "--"+flag.Name+"="+value)
		}
	})
	return report.Origin{Cluster: in.clusterName(), Command: c.String()}
}

// question is the words that name the command, whatever the program is called.
func (in *inputs) question() (path []string) {
	for cmd := in.cmd; cmd != nil && cmd.Name() != "berth"; cmd = cmd.Parent() {
		path = slices.Insert(path, 0, cmd.Name())
	}
	return path
}

// clusterName is the snapshot's files, or else what the flags or the kubeconfig call the cluster.
func (in *inputs) clusterName() string {
	if in.hasSnapshot() {
		names := slices.Clone(in.snapshots)
		for i, path := range names {
			if names[i] = words.WithoutSecrets(path); path == "-" {
				names[i] = "standard input"
			}
		}
		return strings.Join(names, ", ")
	}
	raw, _ := in.kube.ToRawKubeConfigLoader().RawConfig() // it was loaded to read the cluster
	return cmp.Or(bareServer(*in.kube.APIServer), *in.kube.ClusterName, *in.kube.Context, raw.CurrentContext)
}
