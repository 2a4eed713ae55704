package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/internal/report"
)

// sameFor returns the command line that asks another question of the same inputs.
// It leaves out the flags that can hold credentials.
func (in *inputs) sameFor(command string) string {
	words := []string{"berth", command}
	for _, name := range []string{"snapshot", "kubeconfig", "context", "config", "namespace", "filename", "recursive", "kustomize"} {
		flag := in.cmd.Flags().Lookup(name)
		if !flag.Changed {
			continue
		}
		option := "--" + name
		if flag.Shorthand != "" {
			option = "-" + flag.Shorthand
		}
		switch value := flag.Value.(type) {
		case pflag.SliceValue:
			for _, item := range value.GetSlice() {
				words = append(words, option, report.ShellWord(item))
			}
		default:
			if value.Type() != "bool" {
				words = append(words, option, report.ShellWord(value.String()))
			} else if value.String() == "true" {
				words = append(words, option)
			}
		}
	}
	return strings.Join(words, " ")
}

// kubectl returns the start of a kubectl command that reaches the cluster that was read.
func (in *inputs) kubectl() string {
	command := "kubectl"
	for _, name := range []string{"kubeconfig", "context", "cluster"} {
		if flag := in.cmd.Flags().Lookup(name); flag.Changed {
			command += " --" + name + " " + report.ShellWord(flag.Value.String())
		}
	}
	return command
}
