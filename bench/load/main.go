//go:build unix

// Load times a whole "berth plan" beside "kubectl label --local" on the same
// cluster dumps, and prints a Markdown table.
//
//	go build ./cmd/berth && go run ./bench/load -berth ./berth
//	go run ./bench/load -berth ./berth -pods 150000 -kubectl ""
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/berth-scheduler/berth/bench/load/dump"
	"github.com/berth-scheduler/berth/bench/process"
)

var (
	berth   = flag.String("berth", "berth", "the berth binary")
	kubectl = flag.String("kubectl", "kubectl", `the kubectl binary, or "" to time berth alone`)
	nodes   = flag.Int("nodes", 5000, "nodes in the cluster")
	pods    = flag.Int("pods", 30000, "pods in the cluster")
	inputs  = flag.String("inputs", "lean.json,lean.yaml,full.json,full.yaml,saved.json,saved.yaml", "lean and full dumps, and what berth snapshot saves of a full one")
	runs    = flag.Int("runs", 3, "runs of each program, of which the quickest counts")
	keep    = flag.String("keep", "", "write the dumps to this folder and leave them there")
)

const app = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: team-00}
spec:
  replicas: 30
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
      containers:
      - {name: web, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}
`

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dir := *keep
	if dir == "" {
		if dir, err = os.MkdirTemp("", "berth-load"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	manifest := filepath.Join(dir, "app.yaml")
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(manifest, []byte(app), 0o666)); err != nil {
		return err
	}

	fmt.Printf("%d nodes, %d pods, %d cores\n\n", *nodes, *pods, runtime.NumCPU())
	fmt.Println("| Input | MiB | berth plan | kubectl label | Times faster | Share of memory |\n|---|---|---|---|---|---|")
	for name := range strings.SplitSeq(*inputs, ",") {
		path := filepath.Join(dir, name)
		size, err := create(path)
		if err != nil {
			return err
		}
		ours, err := command(*berth, "plan", "--snapshot", path, "-f", manifest).Quickest(*runs)
		if err != nil {
			return err
		}
		comparison := "| |"
		if *kubectl != "" {
			theirs, err := command(*kubectl, "label", "--local", "-f", path, "x=y", "-o", "name").Quickest(*runs)
			if err != nil {
				return err
			}
			comparison = fmt.Sprintf("%v | %.1f | %.0f%%", theirs, theirs.Seconds/ours.Seconds, 100*ours.Mebibytes/theirs.Mebibytes)
		}
		fmt.Printf("| %s | %d | %v | %s |\n", name, size>>20, ours, comparison)
	}
	return nil
}

// create writes the input that the file's name describes, and returns its size.
func create(path string) (int64, error) {
	sort, format, _ := strings.Cut(filepath.Base(path), ".")
	dumped := path
	if sort == "saved" {
		dumped = filepath.Join(filepath.Dir(path), "unsaved."+format)
		defer os.Remove(dumped)
	}
	file, err := os.Create(dumped)
	if err != nil {
		return 0, err
	}
	options := dump.Options{Nodes: *nodes, Pods: *pods, Full: sort != "lean", YAML: format == "yaml"}
	if err := errors.Join(dump.Write(file, options), file.Close()); err != nil {
		return 0, err
	}
	if sort == "saved" {
		if _, err := command(*berth, "snapshot", "--snapshot", dumped, path).Run(); err != nil {
			return 0, err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func command(program string, args ...string) process.Command {
	return process.Command{Program: program, Args: args}
}
