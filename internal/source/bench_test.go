package source

import (
	"bytes"
	"io"
	"testing"

	"github.com/berth-scheduler/berth/bench/load/dump"
	"github.com/berth-scheduler/berth/internal/object"
)

func generate(t testing.TB, o dump.Options) []byte {
	var text bytes.Buffer
	if err := dump.Write(&text, o); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func snapshotOf[Text string | []byte](t testing.TB, text Text) *object.Snapshot {
	t.Helper()
	s, err := ReadSnapshot(t.Context(), Files{Paths: []string{"-"}, Stdin: bytes.NewReader([]byte(text))})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func written(t testing.TB, s *object.Snapshot, write func(io.Writer, *object.Snapshot) error) []byte {
	t.Helper()
	var text bytes.Buffer
	if err := write(&text, s); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func BenchmarkReadSnapshot(b *testing.B) {
	const nodes, pods = 500, 15000
	full := generate(b, dump.Options{Nodes: nodes, Pods: pods, Full: true})
	saved := snapshotOf(b, full)
	for _, input := range []struct {
		name string
		text []byte
	}{
		{"lean.json", generate(b, dump.Options{Nodes: nodes, Pods: pods})},
		{"lean.yaml", generate(b, dump.Options{Nodes: nodes, Pods: pods, YAML: true})},
		{"full.json", full},
		{"full.yaml", generate(b, dump.Options{Nodes: nodes, Pods: pods, Full: true, YAML: true})},
		{"saved.json", written(b, saved, WriteJSON)},
		{"saved.yaml", written(b, saved, WriteYAML)},
	} {
		b.Run(input.name, func(b *testing.B) {
			b.SetBytes(int64(len(input.text)))
			b.ReportAllocs()
			for b.Loop() {
				snapshotOf(b, input.text)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N)/pods, "µs/pod")
		})
	}
}

func BenchmarkWriteSnapshot(b *testing.B) {
	s := snapshotOf(b, generate(b, dump.Options{Nodes: 500, Pods: 15000, Full: true}))
	for b.Loop() {
		if err := WriteYAML(io.Discard, s); err != nil {
			b.Fatal(err)
		}
	}
}
