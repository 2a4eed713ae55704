// Command race measures berth beside the real kube-scheduler, on a real API server, in one run.
//
//	go run ./bench/race                        time per decision, every shape, 5,000 nodes
//	go run ./bench/race --nodes 100,1000       other sizes
//	go run ./bench/race --serve                also berth serve against kube-scheduler, end to end
//
// It prints Markdown tables, and needs Linux for the processes' CPU time and memory.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/bench/shape"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func main() {
	sizes := pflag.IntSlice("nodes", []int{5000}, "cluster sizes")
	names := pflag.StringSlice("shapes", nil, `shapes to run, or "core" for those that are also raced end to end (default all)`)
	serve := pflag.Bool("serve", false, "also race the core shapes end to end")
	pflag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *sizes, *names, *serve); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, sizes []int, names []string, serve bool) error {
	shapes := slices.DeleteFunc(slices.Clone(shape.All), func(s shape.Shape) bool {
		return len(names) > 0 && !slices.Contains(names, s.Name) && (!s.Core || !slices.Contains(names, "core"))
	})
	if len(shapes) == 0 {
		return fmt.Errorf("no shape is named %q", names)
	}
	berth, err := kubetest.BuildBerth(ctx)
	if err != nil {
		return err
	}
	// One shape's failure must not cost the figures of those before it.
	var failures []error
	for _, nodes := range sizes {
		var results []result
		for _, s := range shapes {
			r, err := race(ctx, s, nodes, berth, serve)
			if err != nil {
				failures = append(failures, fmt.Errorf("%s at %d nodes: %w", s.Name, nodes, err))
				continue
			}
			log.Printf("%s at %d nodes: kube-scheduler %.0f µs, berth %.1f µs", s.Name, nodes, r.peer.algorithm, r.engine)
			results = append(results, r)
		}
		printDecisions(nodes, results)
		printEndToEnd(nodes, results)
	}
	return errors.Join(failures...)
}
