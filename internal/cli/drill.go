package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/report"
)

const drillTargets = `A TARGET is a node's name or a label selector, in which zone= is short for the
standard zone label.`

func newDrillCommand() *cobra.Command {
	cmd := drillCommand("drill", "Rehearse losing, draining or changing nodes", `Rehearse losing, draining or changing nodes, after applying the manifests of -f if
any. Alone, it loses every node and every zone in turn and ranks the worst.
Nothing is written to the cluster.

Exit status 1 means a pod that is stranded, a drain that is blocked, or a workload
that loses all its replicas at once or is down already.
`+orDoubts, func([]string) (berth.Action, []string, error) { return berth.Lose{}, nil, nil })
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("there is no drill %q\nhelp: the drills are lose, drain, cordon, taint and label, as in: berth drill lose NODE", args[0])
		}
		return nil
	}
	cmd.Example = `  berth drill
  berth drill lose zone=eu-west-1a -f app.yaml
  berth drill drain pool=general --upgrade --surge 1
  berth drill taint worker-3 maintenance=true:NoExecute`
	cmd.AddCommand(newLoseCommand(), newDrainCommand(), newCordonCommand(), newTaintCommand(), newLabelCommand())
	return cmd
}

func newLoseCommand() *cobra.Command {
	var lose berth.Lose
	cmd := drillCommand("lose [TARGET...]", "Show what happens when nodes fail", `Show what happens when nodes fail. They stay in the cluster, tainted, as they really
do. Without a target, every node and every zone is lost in turn.

`+drillTargets, func(args []string) (berth.Action, []string, error) { return lose, args, nil })
	cmd.Example = `  berth drill lose zone=eu-west-1a
  berth drill lose karpenter.sh/capacity-type=spot --deleted`
	cmd.Flags().BoolVar(&lose.Deleted, "deleted", false, "remove the nodes from the cluster, as when spot nodes are taken back")
	return cmd
}

func newDrainCommand() *cobra.Command {
	var (
		upgrade         bool
		parallel, surge uint16
	)
	cmd := drillCommand("drain [TARGET...]", "Show whether a drain or an upgrade finishes", `Cordon nodes and evict their pods under the disruption budgets, as kubectl drain
does, and show where that sticks. Without a target, each node is drained alone.

`+drillTargets, func(args []string) (berth.Action, []string, error) {
		return berth.Drain{Upgrade: upgrade, Parallel: int(parallel), Surge: int(surge)}, args, nil
	})
	cmd.Example = `  berth drill drain worker-3
  berth drill drain pool=general --upgrade --surge 1`
	flags := cmd.Flags()
	flags.BoolVar(&upgrade, "upgrade", false, "cordon each node only when its turn comes, and bring it back once it is empty")
	flags.Uint16Var(&parallel, "parallel", 0, "drain `N` nodes at a time (default: as many as --surge, and at least 1)")
	flags.Uint16Var(&surge, "surge", 0, "upgrade with up to `N` extra nodes, each of which replaces the one being drained")
	return cmd
}

func newCordonCommand() *cobra.Command {
	cmd := drillCommand("cordon TARGET...", "Show which pods could not come back once nodes are cordoned",
		"Show which pods could not come back once nodes are cordoned.\n\n"+drillTargets,
		func(args []string) (berth.Action, []string, error) { return berth.Cordon{}, args, nil })
	cmd.Args = atLeast(1, "name the nodes to cordon")
	cmd.Example = "  berth drill cordon zone=eu-west-1a"
	return cmd
}

func newTaintCommand() *cobra.Command {
	cmd := drillCommand("taint TARGET... KEY=VALUE:EFFECT", "Show what a taint evicts and keeps out",
		"Show which pods a taint evicts, and which of those that stay could not come back.\n\n"+drillTargets,
		func(args []string) (berth.Action, []string, error) {
			taint, err := berth.ParseTaint(args[len(args)-1])
			return taint, args[:len(args)-1], err
		})
	cmd.Args = atLeast(2, "name the nodes, and then the taint as KEY=VALUE:EFFECT")
	cmd.Example = "  berth drill taint worker-3 maintenance=true:NoExecute"
	return cmd
}

func newLabelCommand() *cobra.Command {
	cmd := drillCommand("label TARGET... KEY=VALUE|KEY-", "Show which pods could not come back once a label changes",
		"Set or remove a label of nodes. Running pods stay: show those that could not come back.\n\n"+drillTargets,
		func(args []string) (berth.Action, []string, error) {
			label, err := berth.ParseLabel(args[len(args)-1])
			return label, args[:len(args)-1], err
		})
	cmd.Args = atLeast(2, "name the nodes, and then the label as KEY=VALUE or KEY-")
	cmd.Example = "  berth drill label worker-3 disktype-"
	return cmd
}

// drillCommand returns a command that drills the action and target that parse makes of its arguments.
func drillCommand(use, short, long string, parse func(args []string) (berth.Action, []string, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Long: long}
	in, out := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "html")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		action, target, err := parse(args)
		if err != nil {
			return err
		}
		cluster, manifests, err := in.load()
		if err != nil {
			return err
		}
		update, stop := startProgress(cmd, "drilling")
		options := berth.DrillOptions{Options: in.options(update), Action: action, Targets: target, Brief: out.name == "text", Map: out.drawsMap()}
		result, err := cluster.Drill(cmd.Context(), manifests, options)
		stop()
		if err != nil {
			return err
		}
		return deliver(out, result, !result.OK(), renderers{
			"text": func(to io.Writer) error { return report.Drill(to, result, in.sameFor) },
			"html": func(to io.Writer) error { return report.DrillHTML(to, result, in.origin()) },
		})
	}
	return cmd
}
