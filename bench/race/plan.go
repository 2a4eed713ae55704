package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/bench/shape"
)

// timePlan returns the µs a pod that `berth plan --timing` reports for the backlog, as the
// median of a few runs. A plan has no churn.
func timePlan(ctx context.Context, berth, dir string, s *shape.Scenario) (float64, error) {
	cluster, backlog := slices.Clone(s.Cluster), []runtime.Object{}
	for _, claim := range s.Claims {
		cluster = append(cluster, claim)
	}
	for _, pod := range s.Backlog {
		backlog = append(backlog, pod)
	}
	files := map[string][]runtime.Object{"snapshot": cluster, "filename": backlog}
	if s.Config != nil {
		config := s.Config.DeepCopy()
		config.SetGroupVersionKind(configv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration"))
		files["config"] = []runtime.Object{config}
	}
	args := []string{"plan", "--timing", "--replays=0", "--output=json"}
	for flag, objects := range files {
		path := filepath.Join(dir, flag+".yaml")
		if err := writeObjects(path, objects); err != nil {
			return 0, err
		}
		args = append(args, "--"+flag, path)
	}
	times := make([]float64, 3)
	for i := range times {
		cmd := exec.CommandContext(ctx, berth, args...)
		cmd.Stderr = os.Stderr
		output, err := cmd.Output() // some shapes make a plan fail, so only a missing answer is an error
		var plan answer.Plan
		if unread := json.Unmarshal(output, &plan); unread != nil {
			return 0, fmt.Errorf("berth plan: %w", errors.Join(err, unread))
		}
		times[i] = *plan.Summary.DecisionSeconds * 1e6 / float64(len(backlog))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

func writeObjects(path string, objects []runtime.Object) error {
	var documents []byte
	for _, o := range objects {
		if kinds, _, err := scheme.Scheme.ObjectKinds(o); err == nil { // any other has its kind already
			o = o.DeepCopyObject()
			o.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
		document, err := json.Marshal(o)
		if err != nil {
			return err
		}
		documents = fmt.Appendf(documents, "---\n%s\n", document)
	}
	return os.WriteFile(path, documents, 0o644)
}
