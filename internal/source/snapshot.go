package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/object"
)

// ReadSnapshot reads a cluster from files. Of two objects with one name, the later counts.
func ReadSnapshot(ctx context.Context, files Files) (*object.Snapshot, error) {
	entries, err := readFiles(ctx, files, newSnapshotPipeline(files))
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, errors.New("no nodes, pods or other objects of a cluster in " + files.names())
	}
	return assemble(entries), nil
}

// ownGroup is the API group of berth's own kinds.
const ownGroup = "berth.dev"

// snapshotInfo is the object in which a saved snapshot keeps all but Snapshot.Objects.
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

// An entry is an object with its sort key, or else a fact about the cluster.
type entry struct {
	object          runtime.Object
	rank            int
	namespace, name string
	info            *snapshotInfo
}

func compareEntries(a, b *entry) int {
	if a.rank != b.rank {
		return a.rank - b.rank
	}
	if order := strings.Compare(a.namespace, b.namespace); order != 0 {
		return order
	}
	return strings.Compare(a.name, b.name)
}

func assemble(entries []entry) *object.Snapshot {
	s := &object.Snapshot{Objects: make([]runtime.Object, 0, len(entries))}
	order := make([]int32, 0, len(entries))
	for i, e := range entries {
		if e.info == nil {
			order = append(order, int32(i))
			continue
		}
		s.Version = cmp.Or(e.info.ServerVersion, s.Version)
		s.ClusterAutoscaler = s.ClusterAutoscaler || e.info.ClusterAutoscaler
		if e.info.NodeGroups != nil {
			s.NodeGroups = e.info.NodeGroups
		}
		s.Gaps = append(s.Gaps, e.info.gaps()...)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(compareEntries(&entries[a], &entries[b]), int(a-b)) })
	for n, i := range order {
		if n+1 == len(order) || compareEntries(&entries[i], &entries[order[n+1]]) != 0 {
			s.Objects = append(s.Objects, entries[i].object)
		}
	}
	return s
}
