package main

import (
	"fmt"
	"math"
	"slices"
)

func printDecisions(nodes int, results []result) {
	fmt.Printf("\nTime per decision at %d nodes\n\n", nodes)
	fmt.Println("| Shape | kube-scheduler, µs | berth, µs | Ratio | `plan --timing`, µs a pod |\n|---|--:|--:|--:|--:|")
	var logs float64
	for _, r := range results {
		ratio := r.peer.algorithm / r.engine
		logs += math.Log(ratio)
		fmt.Printf("| %s | %.0f | %.1f | %.0f | %.1f |\n", r.shape, r.peer.algorithm, r.engine, ratio, r.planned)
	}
	fmt.Printf("| geometric mean | | | %.0f | |\n", math.Exp(logs/float64(len(results))))
}

func printEndToEnd(nodes int, results []result) {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.served == nil })
	if len(results) == 0 {
		return
	}
	fmt.Printf("\nEnd to end at %d nodes: kube-scheduler / berth serve (ratio)\n\n", nodes)
	fmt.Println("| Shape | Pods a second | API server's ceiling | CPU, µs a pod | Peak MiB | Events | berth's last event, s |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, r := range results {
		peer, berth := r.peer, r.served
		fmt.Printf("| %s | %.0f / %.0f (%.1f) | %.0f | %.0f / %.0f (%.1f) | %.0f / %.0f (%.1f) | %d / %d | %.1f |\n", r.shape,
			peer.rate, berth.rate, berth.rate/peer.rate, r.ceiling,
			peer.cpu, berth.cpu, peer.cpu/berth.cpu,
			peer.peak, berth.peak, peer.peak/berth.peak,
			peer.events, berth.events, berth.eventLag.Seconds())
	}
}
