package release

import "testing"

func TestEveryRowIsComplete(t *testing.T) {
	var before Release
	var changed uint64
	for i, row := range rows {
		if i > 0 {
			last := rows[i-1]
			if next := row.minor == last.minor+1 && row.patch == 0; !next && (row.minor != last.minor || row.patch <= last.patch) {
				t.Errorf("1.%d.%d does not follow 1.%d.%d", row.minor, row.patch, last.minor, last.patch)
			}
		}
		if before.on&bits(row.gains) != 0 || bits(row.loses)&^before.on != 0 {
			t.Errorf("1.%d.%d gains a feature that it had, or loses one that it had not", row.minor, row.patch)
		}
		before, changed = at(row.minor, row.patch), changed|bits(row.gains)
	}
	names := map[string]bool{"": true}
	for f := range featureCount {
		if names[f.String()] || f >= 64 {
			t.Errorf("feature %d has no name or bit of its own", f)
		}
		names[f.String()] = true
		if !features[f].gated && changed&(1<<f) == 0 {
			t.Errorf("neither a release nor a gate turns on %s", f)
		}
	}
}
