package source

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-scheduler/berth/internal/object"
)

// Lines returns objects as JSON, one on each line, so that they can be read as a file's would be.
func Lines(objects []runtime.Object) (io.Reader, error) {
	var text bytes.Buffer
	for i, o := range objects {
		if o == nil {
			return nil, fmt.Errorf("object %d is nil", i+1)
		}
		if o.GetObjectKind().GroupVersionKind().Empty() { // it was built in Go
			kinds, _, err := scheme.Scheme.ObjectKinds(o)
			if err != nil {
				return nil, fmt.Errorf("object %d, a %T, needs its apiVersion and kind", i+1, o)
			}
			o = o.DeepCopyObject()
			o.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
		if err := json.NewEncoder(&text).Encode(o); err != nil {
			return nil, fmt.Errorf("object %d: %w", i+1, err)
		}
	}
	return &text, nil
}

// Reread returns what reading a made-up cluster from a file would: its objects in order,
// without the kinds and fields that a snapshot never holds. It may be saved.
func Reread(ctx context.Context, s *object.Snapshot) (*object.Snapshot, error) {
	text, err := Lines(s.All())
	if err != nil {
		return nil, err
	}
	reduced, err := ReadSnapshot(ctx, Files{Paths: []string{"-"}, Stdin: text})
	if err != nil {
		return nil, err
	}
	reduced.Version, reduced.Gaps, reduced.ClusterAutoscaler, reduced.NodeGroups = s.Version, s.Gaps, s.ClusterAutoscaler, s.NodeGroups
	return reduced, nil
}
