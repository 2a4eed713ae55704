package source

import (
	"bytes"
	"context"
	"encoding/json"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-scheduler/berth/internal/object"
)

// Reread returns what reading a made-up cluster from a file would: its objects in order,
// without the kinds and fields that a snapshot never holds. It may be saved.
func Reread(ctx context.Context, s *object.Snapshot) (*object.Snapshot, error) {
	var text bytes.Buffer
	text.WriteString(`{"apiVersion":"v1","kind":"List","items":[`)
	for i, obj := range s.All() {
		// An object that was built in Go does not state its kind.
		if obj.GetObjectKind().GroupVersionKind().Empty() {
			kinds, _, err := scheme.Scheme.ObjectKinds(obj)
			if err != nil {
				return nil, err
			}
			obj = obj.DeepCopyObject()
			obj.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
		if i > 0 {
			text.WriteByte(',')
		}
		if err := json.NewEncoder(&text).Encode(obj); err != nil {
			return nil, err
		}
	}
	text.WriteString("]}")
	reduced, err := ReadSnapshot(ctx, Files{Paths: []string{"-"}, Stdin: &text})
	if err != nil {
		return nil, err
	}
	reduced.Version, reduced.Gaps, reduced.ClusterAutoscaler, reduced.NodeGroups = s.Version, s.Gaps, s.ClusterAutoscaler, s.NodeGroups
	return reduced, nil
}
