package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/why"
	"github.com/berth-scheduler/berth/internal/workload"
)

// noArguments refuses what is most often a file without its -f, as a shell leaves them after -f *.yaml.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q\nhelp: give each file of manifests its own -f, or name their folder; --snapshot names the cluster", args[0])
	}
	return nil
}

// targets reads arguments in either of kubectl's forms: KIND/NAME... or KIND NAME...
func (in *inputs) targets(args []string) ([]workload.Ref, error) {
	kind := ""
	if len(args) > 1 && !strings.Contains(args[0], "/") {
		if _, err := why.ParseTarget(args[0]+"/"+args[1], ""); err == nil {
			kind, args = args[0]+"/", args[1:]
		}
	}
	refs := make([]workload.Ref, len(args))
	for i, arg := range args {
		var err error
		if refs[i], err = why.ParseTarget(kind+arg, in.namespace()); err != nil {
			return nil, err
		}
	}
	return refs, nil
}
