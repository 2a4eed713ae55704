package workload

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/source"
)

type growth struct {
	added int
	pool  map[string]string // by node
}

// PoolOf names the pool that an autoscaler added a node to, or returns "" for any other node.
func (w *World) PoolOf(node string) string { return w.growth.pool[node] }

func (w *World) loadPools(snapshot *source.Snapshot) ([]runtime.Object, error) {
	return snapshot.Objects, nil
}

func (w *World) putPools(*unstructured.Unstructured) (bool, error) { return false, nil }

func (w *World) grow() bool { return false }
