package source

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/object"
)

// ReadSnapshot reads a cluster from files. Of two objects with one name, the later counts.
func ReadSnapshot(ctx context.Context, files Files) (*object.Snapshot, error) {
	entries, err := readFiles(ctx, files, newSnapshotPipeline(files))
	if err == nil && len(entries) > 0 {
		entries, err = reduceCustom(entries, files.Adapters, files.namespace())
	}
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(entries, func(batch []entry) bool { return len(batch) > 0 }) {
		return nil, errors.New("no nodes, pods or other objects of a cluster in " + files.names())
	}
	return assemble(entries...), nil
}

// ownGroup is the API group of berth's own kinds.
const ownGroup = "berth.dev"

// snapshotInfo is the object in which a saved snapshot keeps all but its objects and pods.
type snapshotInfo struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	ServerVersion     string             `json:"serverVersion,omitempty"`
	ClusterAutoscaler bool               `json:"clusterAutoscaler,omitempty"`
	NodeGroups        []object.NodeGroup `json:"nodeGroups,omitempty"`
	Unlisted          []object.Gap       `json:"unlisted,omitempty"`
	// Gaps are Unlisted as the first snapshots have it. They are read and never written.
	Gaps []string `json:"gaps,omitempty"`
}

var infoType = typeMeta{ownGroup + "/v1", "SnapshotInfo"}

func (info *snapshotInfo) entry() entry { return entry{other: &other{info: info}} }

// An entry is a pod or something else. Nearly all are pods, so it is small.
type entry struct {
	pod *object.Pod
	*other
}

// An other is an object with its sort key, or else a fact about the cluster.
type other struct {
	object          runtime.Object
	rank            int
	namespace, name string
	info            *snapshotInfo
	custom          *item // until reduceCustom
}

func compareOthers(a, b *other) int {
	return cmp.Or(a.rank-b.rank, strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name))
}

// each yields the entries of some batches.
func each(batches [][]entry) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, batch := range batches {
			for i := range batch {
				if !yield(&batch[i]) {
					return
				}
			}
		}
	}
}

func assemble(batches ...[]entry) *object.Snapshot {
	pods, all := 0, 0
	for e := range each(batches) {
		if all++; e.pod != nil {
			pods++
		}
	}
	s, others := &object.Snapshot{Pods: make([]*object.Pod, 0, pods)}, make([]*other, 0, all-pods)
	for e := range each(batches) {
		switch {
		case e.pod != nil:
			s.Pods = append(s.Pods, e.pod)
		case e.info == nil:
			others = append(others, e.other)
		default:
			s.Version = cmp.Or(e.info.ServerVersion, s.Version)
			s.ClusterAutoscaler = s.ClusterAutoscaler || e.info.ClusterAutoscaler
			if e.info.NodeGroups != nil {
				s.NodeGroups = e.info.NodeGroups
			}
			s.Gaps = append(s.Gaps, e.info.gaps()...)
		}
	}
	s.Pods, others = latest(s.Pods, object.ComparePods), latest(others, compareOthers)
	s.Objects = make([]runtime.Object, len(others))
	for i, o := range others {
		s.Objects[i] = o.object
	}
	return s
}

// latest sorts a list in place, and keeps the last of any that are equal.
func latest[T any](list []T, compare func(a, b T) int) []T {
	ordered := 1
	for ordered < len(list) && compare(list[ordered-1], list[ordered]) < 0 {
		ordered++
	}
	if ordered >= len(list) {
		return list
	}
	slices.SortStableFunc(list, compare)
	kept := list[:0]
	for i, item := range list {
		if i+1 == len(list) || compare(item, list[i+1]) != 0 {
			kept = append(kept, item)
		}
	}
	return kept
}
