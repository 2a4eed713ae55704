package nearmiss

import "testing"

func TestCompare(t *testing.T) {
	const unrelated Kind = 0
	for _, c := range []struct {
		written, name string
		want          Kind
	}{
		{"SPOT", "spot", Case},
		{"ON_DEMAND", "on-demand", Punctuation},
		{"true", "", Synonym},
		{"x86_64", "amd64", Synonym},
		{"zone", "topology.kubernetes.io/zone", Prefix},
		{"gup", "gpu", Typo},
		{"wroker-2", "worker-2", Typo},
		{"kubernetes.io/hostnme", "kubernetes.io/hostname", Typo},
		{"us-east-1d", "us-east-1a", Sibling},
		{"worker-12", "worker-1", Sibling},
		{"a100", "h100", Sibling},
		{"cpu", "gpu", Sibling},
		{"gpu", "gpu", unrelated},
		{"true", "false", unrelated},
		{"amd64", "arm64", unrelated},
		{"example.com/ssd", "example.com/hdd", unrelated},
		{"a", "b", unrelated},
	} {
		if got, _ := Compare(c.written, c.name); got.Kind != c.want {
			t.Errorf("Compare(%q, %q) is of kind %d, want %d", c.written, c.name, got.Kind, c.want)
		}
	}
}

func TestBestWantsOneClearWinner(t *testing.T) {
	workers := []string{"worker-1", "worker-2", "worker-3"}
	if got, _ := Best("wroker-2", workers); got != "worker-2" {
		t.Errorf("wroker-2 is taken for %q", got)
	}
	if got, ok := Best("worker-4", workers); ok {
		t.Errorf("worker-4 is taken for %q", got)
	}
	if got := Find("worker-4", workers); len(got) != 3 {
		t.Errorf("worker-4 is near %v, want all three", got)
	}
}
