//go:build unix

// Commands times each berth command as a whole process, in each output format, on
// clusters of several sizes. It prints a Markdown table that shows how the costs grow.
//
//	go build ./cmd/berth && go run ./bench/commands -berth ./berth
//	go run ./bench/commands -berth ./berth -nodes 10,100 -live -only 'plan.* text'
//	go run ./bench/commands -berth ./berth -beside ./last-release -nodes 5000
//	go run ./bench/commands -berth ./berth -grow selectors
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/bench/load/dump"
	"github.com/berth-scheduler/berth/bench/process"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

var (
	berth       = flag.String("berth", "berth", "the berth binary")
	beside      = flag.String("beside", "", "another berth binary, to compare with on the largest input")
	sizes       = flag.String("nodes", "500,5000", "the sizes of the clusters, smallest first")
	podsPerNode = flag.Int("pods-per-node", 30, "pods that run on each node")
	grow        = flag.String("grow", "nodes", "what grows: nodes, "+strings.Join(slices.Sorted(maps.Keys(axes)), ", "))
	live        = flag.Bool("live", false, "also read each cluster from a real API server")
	only        = flag.String("only", "", `a regular expression that picks rows, which are named like "drill sweep json live"`)
	runs        = flag.Int("runs", 1, "runs of each command, of which the quickest counts")
	keep        = flag.String("keep", "", "keep the inputs in this folder, for later runs too")
)

const saved = "cluster.json"

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// A row is one command line, and its cost at each size so far.
type row struct {
	question
	format, from string
	costs        []process.Cost
	other        process.Cost // of the binary beside it, at the largest size
}

func (r *row) String() string { return r.name + " " + r.format + " " + r.from }

func run(ctx context.Context) error {
	in, err := chooseInputs()
	if err != nil {
		return err
	}
	rows, err := chooseRows(in.questions)
	if err != nil {
		return err
	}
	// The commands run in the folder of their inputs.
	for _, program := range []*string{berth, beside} {
		if *program == "" {
			continue
		}
		if *program, err = exec.LookPath(*program); err != nil {
			return err
		}
		if *program, err = filepath.Abs(*program); err != nil {
			return err
		}
	}
	root := *keep
	if root == "" {
		if root, err = os.MkdirTemp("", "berth-commands"); err != nil {
			return err
		}
		defer os.RemoveAll(root)
	}
	if root, err = filepath.Abs(root); err != nil {
		return err
	}
	for _, size := range in.sizes {
		dir := filepath.Join(root, fmt.Sprint(size, in.name))
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		if err := in.write(dir, size); err != nil {
			return err
		}
		if err := measure(ctx, rows, dir, size == slices.Max(in.sizes)); err != nil {
			return err
		}
	}
	printTable(rows, in.sizes)
	return nil
}

// inputs are files in several sizes, and what to ask of them.
type inputs struct {
	name      string
	sizes     []int
	write     func(dir string, size int) error
	questions []question
}

func chooseInputs() (inputs, error) {
	if a, ok := axes[*grow]; ok {
		return inputs{*grow, []int{a.small, 10 * a.small}, a.write, a.asked()}, nil
	} else if *grow != "nodes" {
		return inputs{}, fmt.Errorf("-grow: %q is not among the choices", *grow)
	}
	in := inputs{name: fmt.Sprint("x", *podsPerNode), questions: questions, write: func(dir string, nodes int) error {
		return errors.Join(writeManifests(dir, nodes), saveCluster(dir, nodes))
	}}
	for size := range strings.SplitSeq(*sizes, ",") {
		nodes, err := strconv.Atoi(size)
		if err != nil || nodes < 1 {
			return inputs{}, fmt.Errorf("-nodes: %q is not a number of nodes", size)
		}
		in.sizes = append(in.sizes, nodes)
	}
	return in, nil
}

func chooseRows(questions []question) ([]*row, error) {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	sources := []string{"file"}
	if *live {
		sources = append(sources, "live")
	}
	var rows []*row
	for _, from := range sources {
		for _, q := range questions {
			for _, format := range q.formats {
				if r := (&row{question: q, format: format, from: from}); wanted.MatchString(r.String()) {
					rows = append(rows, r)
				}
			}
		}
	}
	return rows, nil
}

// measure adds to each row its cost on the inputs in a folder.
func measure(ctx context.Context, rows []*row, dir string, largest bool) error {
	var server *kubetest.Cluster
	for _, r := range rows {
		cluster := []string{"--snapshot", saved}
		if r.from == "live" {
			// These rows come last, so the server takes no time from those that read files.
			if server == nil {
				var err error
				if server, err = serve(ctx, dir); err != nil {
					return err
				}
				defer server.Stop()
			}
			cluster = []string{"--kubeconfig", server.Kubeconfig}
		}
		if err := readThrough(filepath.Join(dir, saved)); err != nil {
			return err
		}
		args := append(append(strings.Fields(r.args), "-o", r.format), cluster...)
		command := process.Command{Program: *berth, Args: args, Dir: dir, MaxStatus: 1} // 1 is a finding
		cost, err := command.Quickest(*runs)
		if command.Program = *beside; err == nil && largest && *beside != "" {
			r.other, err = command.Quickest(*runs)
		}
		if err != nil {
			return err
		}
		log.Printf("%s, %v: %v", filepath.Base(dir), r, cost)
		r.costs = append(r.costs, cost)
	}
	return nil
}

// readThrough brings a file into the page cache, so that no size pays for the disk while another does not.
func readThrough(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}

// saveCluster leaves what "berth snapshot" makes of a full dump, unless it is there from a kept run.
// The dump is piped, since that of a million pods takes 26 GB.
func saveCluster(dir string, nodes int) error {
	if _, err := os.Stat(filepath.Join(dir, saved)); err == nil {
		return nil
	}
	full, writer := io.Pipe()
	defer full.Close()
	go func() {
		writer.CloseWithError(dump.Write(writer, dump.Options{Nodes: nodes, Pods: nodes * *podsPerNode, Full: true}))
	}()
	_, err := process.Command{Program: *berth, Args: []string{"snapshot", "--snapshot", "-", saved}, Dir: dir, Stdin: full}.Run()
	return err
}

// serve starts an API server that holds the saved cluster.
func serve(ctx context.Context, dir string) (*kubetest.Cluster, error) {
	snapshot, err := source.ReadSnapshot(ctx, source.Files{Paths: []string{filepath.Join(dir, saved)}})
	if err != nil {
		return nil, err
	}
	data, err := os.MkdirTemp(dir, "server")
	if err != nil {
		return nil, err
	}
	server, err := kubetest.Start(ctx, data)
	if err != nil {
		return nil, err
	}
	if err := server.Load(ctx, snapshot.All()...); err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}

func printTable(rows []*row, sizes []int) {
	fmt.Printf("%d cores. Growth is that of time and of memory since the size before.\n\n", runtime.NumCPU())
	header := []string{"Command", "Format", "From"}
	for i, size := range sizes {
		if header = append(header, fmt.Sprint(size, " ", *grow)); i > 0 {
			header = append(header, "Growth")
		}
	}
	if *beside != "" {
		header = append(header, filepath.Base(*beside), "Its time and memory over ours")
	}
	fmt.Printf("| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, r := range rows {
		cells := []string{r.name, r.format, r.from}
		for i, cost := range r.costs {
			if cells = append(cells, cost.String()); i > 0 {
				cells = append(cells, ratios(cost, r.costs[i-1]))
			}
		}
		if *beside != "" {
			cells = append(cells, r.other.String(), ratios(r.other, r.costs[len(r.costs)-1]))
		}
		fmt.Printf("| %s |\n", strings.Join(cells, " | "))
	}
}

func ratios(a, b process.Cost) string {
	return fmt.Sprintf("%.1f×, %.1f×", a.Seconds/b.Seconds, a.Mebibytes/b.Mebibytes)
}
