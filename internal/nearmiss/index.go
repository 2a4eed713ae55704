package nearmiss

import (
	"slices"
	"sort"
	"strings"
)

// An Index answers many questions about one list of candidates, without comparing each with them all.
type Index struct {
	entries []entry             // by folded name
	byStem  map[string][]string // see stem
}

type entry struct{ folded, name string }

// NewIndex does not keep or change the list.
func NewIndex(candidates []string) *Index {
	x := &Index{byStem: map[string][]string{}}
	for _, name := range candidates {
		folded := strings.ToLower(name)
		key := stem(folded)
		x.entries, x.byStem[key] = append(x.entries, entry{folded, name}), append(x.byStem[key], name)
	}
	slices.SortFunc(x.entries, func(a, b entry) int { return strings.Compare(a.folded, b.folded) })
	return x
}

// Has reports whether a name is among the candidates.
func (x *Index) Has(name string) bool {
	return slices.Contains(x.byStem[stem(strings.ToLower(name))], name)
}

// Find is [Find] among the candidates.
func (x *Index) Find(written string) []Match { return Find(written, x.Near(written)) }

// Best is [Best] among the candidates.
func (x *Index) Best(written string) (string, bool) { return Best(written, x.Near(written)) }

// Near returns all the candidates that Compare could accept, and few others. Some may come twice.
func (x *Index) Near(written string) []string {
	if len(written) > longest {
		return nil
	}
	folded := strings.ToLower(written)
	found := slices.Clone(x.byStem[stem(folded)])
	for _, synonym := range synonymsOf(folded) {
		found = append(found, x.byStem[stem(synonym)]...)
	}

	// Sorted names are a trie: those that start alike share rows of the table, and are given up together.
	t := newTable(folded)
	var walk func(entries []entry, depth int)
	walk = func(entries []entry, depth int) {
		for ; len(entries) > 0 && len(entries[0].folded) == depth; entries = entries[1:] {
			if t.edits(depth) <= mostEdits {
				found = append(found, entries[0].name)
			}
		}
		for len(entries) > 0 {
			prefix := entries[0].folded[:depth+1]
			alike := sort.Search(len(entries), func(i int) bool { return entries[i].folded[depth] != prefix[depth] })
			if t.extend(prefix) <= mostEdits {
				walk(entries[:alike], depth+1)
			}
			entries = entries[alike:]
		}
	}
	walk(x.entries, 0)
	return found
}
