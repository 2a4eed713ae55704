package source

import (
	"os"
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"
)

// A snapshot of today may hold more than the first release's did, but never less.
func TestSnapshotsOfTheFirstReleaseOpenWhole(t *testing.T) {
	items := func(text []byte) []map[string]any {
		var list struct{ Items []map[string]any }
		if err := yaml.Unmarshal(text, &list); err != nil || len(list.Items) < 10 {
			t.Fatalf("%d items, error %v", len(list.Items), err)
		}
		return list.Items[1:] // after the SnapshotInfo
	}
	for name, gaps := range map[string]int{"snapshot.yaml": 0, "snapshot-with-gaps.json": 2} {
		text, err := os.ReadFile("../../testdata/v1/" + name)
		if err != nil {
			t.Fatal(err)
		}
		s := snapshotOf(t, text)
		old, now := items(text), items(written(t, s, WriteJSON))
		if len(now) != len(old) || len(s.Gaps) != gaps {
			t.Fatalf("%s: got %d objects and %d gaps, want %d and %d", name, len(now), len(s.Gaps), len(old), gaps)
		}
		for i := range old {
			if !contains(now[i], old[i]) {
				t.Errorf("%s: %v\nbecame %v", name, old[i], now[i])
			}
		}
	}
}

// contains reports whether decoded JSON has all that part has.
func contains(whole, part any) bool {
	members, ok := part.(map[string]any)
	if !ok {
		return reflect.DeepEqual(whole, part)
	}
	has, ok := whole.(map[string]any)
	for name, member := range members {
		ok = ok && contains(has[name], member)
	}
	return ok
}
