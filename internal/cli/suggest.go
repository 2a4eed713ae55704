package cli

import (
	"strings"

	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/words"
)

// A commandLine is a command for the user to paste. It never holds a credential.
type commandLine []string

func (c *commandLine) add(option string, values ...string) {
	for _, value := range values {
		if value != "" {
			*c = append(*c, option, words.WithoutSecrets(value))
		}
	}
}

func (c commandLine) String() string {
	words := make([]string, len(c))
	for i, word := range c {
		words[i] = report.ShellWord(word)
	}
	return strings.Join(words, " ")
}

// sameFor returns the command line that asks another question of the same inputs.
func (in *inputs) sameFor(question ...string) string {
	c := append(commandLine{"berth"}, question...)
	in.addInputs(&c, *in.kube.Namespace)
	return c.String()
}

// whyIn returns the start of a command line that asks why of a workload, which is in a namespace.
func (in *inputs) whyIn(namespace string) string {
	c := commandLine{"berth", "why"}
	in.addInputs(&c, namespace)
	return c.String()
}

func (in *inputs) addInputs(c *commandLine, namespace string) {
	c.add("--snapshot", in.snapshots...)
	c.add("--adapters", in.adapters...)
	in.addConnection(c)
	c.add("--config", in.configFile)
	c.add("--machines", in.machinesFile)
	c.add("--without", in.without...)
	in.release.addTo(c)
	c.add("-n", namespace)
	c.add("-f", in.files...)
	if in.recursive {
		*c = append(*c, "-R")
	}
	c.add("-k", in.kustomization)
	in.delivery.addTo(c)
}

// kubectl returns the start of a kubectl command that reaches the cluster that was read.
func (in *inputs) kubectl() string {
	c := commandLine{"kubectl"}
	in.addConnection(&c)
	return c.String()
}

// addConnection adds the flags that say which cluster is meant, and who is asking.
func (in *inputs) addConnection(c *commandLine) {
	c.add("--kubeconfig", *in.kube.KubeConfig)
	c.add("--context", *in.kube.Context)
	c.add("--cluster", *in.kube.ClusterName)
	c.add("--server", bareServer(*in.kube.APIServer))
	c.add("--user", *in.kube.AuthInfoName)
	c.add("--as", *in.kube.Impersonate)
	c.add("--as-group", *in.kube.ImpersonateGroup...)
}

// bareServer strips an address of its secrets. Unlike a manifest's URL, it may have a scheme in any case, or none.
func bareServer(address string) string {
	const standIn = "https://"
	scheme := ""
	if name, rest, found := strings.Cut(address, "://"); found && !strings.ContainsAny(name, ":@?") {
		scheme, address = name+"://", rest
	}
	return scheme + strings.TrimPrefix(words.WithoutSecrets(standIn+address), standIn)
}
