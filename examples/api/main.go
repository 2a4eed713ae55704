// Command api plans some manifests on a snapshot, and drills the result: api SNAPSHOT MANIFESTS.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/berth-scheduler/berth"
)

func main() {
	ctx := context.Background()
	cluster := must(berth.Load(ctx, berth.Files{Paths: os.Args[1:2]}, berth.Settings{}))
	manifests := must(berth.ReadManifests(ctx, berth.Files{Paths: os.Args[2:]}))
	plan := must(cluster.Plan(ctx, manifests, berth.PlanOptions{}))
	fmt.Println(plan.Summary.Placed, "placed,", plan.Summary.Pending, "pending")
	worst := must(cluster.Drill(ctx, manifests, berth.DrillOptions{})).Scenarios[0]
	fmt.Printf("at worst, %s strands %d\n", worst.Name, worst.Stranded)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
