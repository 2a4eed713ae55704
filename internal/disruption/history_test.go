package disruption_test

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// A history is what happened to the real pods, in order. It tells a race from a wrong prediction.
type history struct {
	mu    sync.Mutex
	lines map[string][]string // by namespace
}

// record keeps a history until the test ends. It starts with the pods as they are.
func record(t *testing.T, c *kubetest.Cluster) *history {
	watcher, err := c.Client.CoreV1().Pods("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	kubetest.Must(t, err)
	h, start, last := &history{lines: map[string][]string{}}, time.Now(), map[types.UID]string{}
	go func() {
		for event := range watcher.ResultChan() {
			pod, ok := event.Object.(*v1.Pod)
			if !ok {
				continue
			}
			state := stateOf(pod)
			if event.Type == watch.Deleted {
				state = "gone"
			}
			if state != last[pod.UID] {
				last[pod.UID] = state
				h.mu.Lock()
				h.lines[pod.Namespace] = append(h.lines[pod.Namespace], fmt.Sprintf("%7.3fs %s: %s", time.Since(start).Seconds(), pod.Name, state))
				h.mu.Unlock()
			}
		}
	}()
	return h
}

func stateOf(pod *v1.Pod) string {
	state := []string{cmp.Or(pod.Spec.NodeName, "no node")}
	if pod.Status.NominatedNodeName != "" {
		state = append(state, "nominated for "+pod.Status.NominatedNodeName)
	}
	if kubetest.IsReady(pod) {
		state = append(state, "Ready")
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == v1.DisruptionTarget || c.Type == v1.PodScheduled && c.Status == v1.ConditionFalse {
			state = append(state, c.Reason)
		}
	}
	if pod.DeletionTimestamp != nil {
		state = append(state, "terminating")
	}
	return strings.Join(state, ", ")
}

func (h *history) of(namespace string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.lines[namespace], "\n")
}
