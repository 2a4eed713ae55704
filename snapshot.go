package berth

import (
	"context"
	"io"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source"
)

// A Snapshot is what placement depends on, without any secret, ready to be saved for [Files] to read.
type Snapshot struct{ read *object.Snapshot }

// TakeSnapshot reads a cluster.
func TakeSnapshot(ctx context.Context, from ClusterSource) (*Snapshot, error) {
	read, err := from.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return &Snapshot{read}, nil
}

// Warnings says what could not be listed, and what that leaves unchecked.
func (s *Snapshot) Warnings() []string { return gapsOf(s.read) }

func gapsOf(s *object.Snapshot) (texts []string) {
	for _, gap := range s.Gaps {
		texts = append(texts, gap.Text)
	}
	return texts
}

// WriteYAML writes it as ordinary Kubernetes objects. The same cluster gives the same bytes.
func (s *Snapshot) WriteYAML(w io.Writer) error { return source.WriteYAML(w, s.read) }

// WriteJSON is like WriteYAML, and gives each object one line.
func (s *Snapshot) WriteJSON(w io.Writer) error { return source.WriteJSON(w, s.read) }

// IsSnapshot reports whether a file is one that a [Snapshot] was written to.
func IsSnapshot(path string) bool { return source.IsSavedSnapshot(path) }
