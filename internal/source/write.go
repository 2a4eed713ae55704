package source

import (
	"bufio"
	"encoding/json"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
	"github.com/berth-scheduler/berth/internal/source/yamljson"
)

// An encoding lays a snapshot out as one List.
type encoding struct {
	head, tail string
	appendItem func(dst, item []byte, first bool) ([]byte, error)
}

// WriteYAML writes the snapshot so that ReadSnapshot gives it back. The same snapshot gives the same bytes.
func WriteYAML(w io.Writer, s *object.Snapshot) error {
	// The kind comes last, as in kubectl's output, so that a file cut short is noticed.
	return write(w, s, encoding{"apiVersion: v1\nitems:\n", "kind: List\n", func(dst, item []byte, _ bool) ([]byte, error) {
		return yamljson.AppendItem(dst, item)
	}})
}

// WriteJSON is like WriteYAML, and gives each object one line.
func WriteJSON(w io.Writer, s *object.Snapshot) error {
	return write(w, s, encoding{`{"apiVersion":"v1","kind":"List","items":[`, "\n]}\n", func(dst, item []byte, first bool) ([]byte, error) {
		if !first {
			dst = append(dst, ',')
		}
		return append(append(dst, '\n'), item...), nil
	}})
}

func write(w io.Writer, s *object.Snapshot, e encoding) error {
	info := snapshotInfo{APIVersion: infoType.apiVersion, Kind: infoType.kind, ServerVersion: s.Version, ClusterAutoscaler: s.ClusterAutoscaler, NodeGroups: s.NodeGroups, Unlisted: s.Gaps}
	info.Metadata.Name = "cluster"
	text, err := json.Marshal(info)
	if err == nil {
		text, err = e.appendItem([]byte(e.head), text, true)
	}
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // keeps its first error for Flush
	_, _ = out.Write(text)

	const share = 256 // objects that a goroutine encodes at a time
	parts := make([][]byte, min(runtime.GOMAXPROCS(0), maxWorkers))
	count, at := inOrder(s)
	for round := 0; round < count; round += share * len(parts) {
		var group errgroup.Group
		for i := range parts {
			group.Go(func() (err error) {
				parts[i], err = e.appendObjects(parts[i][:0], at, round+i*share, min(round+(i+1)*share, count))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, part := range parts {
			if _, err := out.Write(part); err != nil {
				return err
			}
		}
	}
	_, _ = out.WriteString(e.tail)
	return out.Flush()
}

// inOrder numbers a snapshot's objects as they are written, with the pods in their kind's place.
func inOrder(s *object.Snapshot) (count int, at func(int) apiruntime.Object) {
	before := len(s.Objects)
	for ; before > 0; before-- {
		if k := kindsByName[s.Objects[before-1].GetObjectKind().GroupVersionKind().GroupKind()]; k == nil || k.rank < podKind.rank {
			break
		}
	}
	return len(s.Objects) + len(s.Pods), func(i int) apiruntime.Object {
		switch {
		case i < before:
			return s.Objects[i]
		case i < before+len(s.Pods):
			return s.Pods[i-before].Whole()
		}
		return s.Objects[i-len(s.Pods)]
	}
}

func (e encoding) appendObjects(dst []byte, at func(int) apiruntime.Object, from, to int) ([]byte, error) {
	for i := from; i < to; i++ {
		item, err := encode(at(i))
		if err == nil {
			dst, err = e.appendItem(dst, item, false)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

var nodeInfoShape = sync.OnceValue(func() *rawjson.Shape { return rawjson.NewShape("status{nodeInfo}") })

// encode leaves out the empty fields that the Go types would add to what was kept.
func encode(object apiruntime.Object) ([]byte, error) {
	text, err := json.Marshal(object)
	k := kindsByName[object.GetObjectKind().GroupVersionKind().GroupKind()]
	if err != nil || k == nil {
		return text, err
	}
	if node, ok := object.(*v1.Node); ok && node.Status.NodeInfo.KubeletVersion == "" {
		if text, err = nodeInfoShape().Rest(nil, text); err != nil {
			return nil, err
		}
	}
	kept, err := k.shape().Keep(make([]byte, 0, len(text)), text)
	if k == podKind || err != nil {
		return kept, err
	}
	for _, path := range [...][]string{lastAppliedPath, managedFieldsPath} { // reduced by rules of their own
		if value := rawjson.Get(text, path...); value != nil {
			kept = rawjson.Set(kept, value, path...)
		}
	}
	return kept, nil
}
