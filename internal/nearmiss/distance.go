package nearmiss

import "slices"

// distance counts insertions, deletions, replacements and swaps of neighbours. Past limit it may stop counting.
func distance(a, b string, limit int) int {
	if max(len(a)-len(b), len(b)-len(a)) > limit {
		return limit + 1
	}
	t := newTable(b)
	for i := range len(a) {
		if t.extend(a[:i+1]) > limit {
			return limit + 1
		}
	}
	return t.edits(len(a))
}

// A table holds the edits between each prefix of a name, by row, and each prefix of a target.
type table struct {
	target string
	cells  []int
}

func newTable(target string) *table {
	width := len(target) + 1
	t := &table{target, make([]int, width, 4*width)}
	for j := range t.cells {
		t.cells[j] = j
	}
	return t
}

func (t *table) row(i int) []int {
	width := len(t.target) + 1
	return t.cells[i*width : (i+1)*width]
}

// edits is the distance from the target to the prefix of a length.
func (t *table) edits(length int) int { return t.row(length)[len(t.target)] }

// extend fills the row of a prefix, given those of the shorter ones. No name that starts so is nearer than the result.
func (t *table) extend(prefix string) int {
	i, b := len(prefix), t.target
	t.cells = append(t.cells[:i*(len(b)+1)], t.row(0)...)
	old, row := t.row(i-1), t.row(i)
	row[0] = i
	for j := 1; j <= len(b); j++ {
		row[j] = min(old[j], row[j-1], old[j-1]) + 1
		if prefix[i-1] == b[j-1] {
			row[j] = min(row[j], old[j-1])
		}
		if i > 1 && j > 1 && prefix[i-1] == b[j-2] && prefix[i-2] == b[j-1] {
			row[j] = min(row[j], t.row(i - 2)[j-2]+1)
		}
	}
	return slices.Min(row)
}
