// Package nearmiss finds the name that someone meant to write.
package nearmiss

import (
	"cmp"
	"slices"
	"strings"
)

const (
	longest   = 317 // a label key
	mostEdits = 2
)

// A Kind is a way of missing a name.
type Kind int

// The kinds, from the surest slip to the least sure.
const (
	Case        Kind = iota + 1 // GPU for gpu
	Punctuation                 // on_demand for on-demand
	Synonym                     // "" for "true", x86_64 for amd64
	Prefix                      // zone for topology.kubernetes.io/zone
	Typo                        // gup for gpu
	Sibling                     // zone-d for zone-a: another of a series, which may be meant as written
)

// A Match is a name that may have been meant.
type Match struct {
	Name  string
	Kind  Kind
	edits int
}

// Find returns the candidates that are nearest to what was written, by name. They
// are all equally near, and there are none if none is near. What was written is never among them.
func Find(written string, candidates []string) []Match {
	var best []Match
	for _, name := range candidates {
		m, ok := Compare(written, name)
		if !ok {
			continue
		}
		order := -1
		if len(best) > 0 {
			order = cmp.Or(cmp.Compare(m.Kind, best[0].Kind), cmp.Compare(m.edits, best[0].edits))
		}
		if order < 0 {
			best = best[:0]
		}
		if order <= 0 {
			best = append(best, m)
		}
	}
	slices.SortFunc(best, func(a, b Match) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(best)
}

// Best returns the one candidate that was most likely meant. It passes over siblings and ties.
func Best(written string, candidates []string) (string, bool) {
	if found := Find(written, candidates); len(found) == 1 && found[0].Kind != Sibling {
		return found[0].Name, true
	}
	return "", false
}

// Compare says how what was written misses a name, if it does so narrowly.
func Compare(written, name string) (Match, bool) {
	if written == name || len(written) > longest || len(name) > longest {
		return Match{}, false
	}
	a, b := strings.ToLower(written), strings.ToLower(name)
	m := Match{Name: name}
	switch {
	case a == b:
		m.Kind = Case
	case bare(a) == bare(b):
		m.Kind = Punctuation
	case slices.Contains(synonymsOf(a), b):
		m.Kind = Synonym
	case stem(a) == stem(b):
		m.Kind, m.edits = Prefix, distance(a, b, longest)
	default:
		m.Kind, m.edits = misspelling(a, b)
	}
	return m, m.Kind != 0
}

func misspelling(a, b string) (Kind, int) {
	// A long prefix in common does not make two short names alike.
	length := min(len(a), len(b))
	if lastPart(a) != lastPart(b) {
		length = min(len(lastPart(a)), len(lastPart(b)))
	}
	allowed := 1
	if length >= 8 {
		allowed = mostEdits
	}
	edits := distance(a, b, allowed)
	switch {
	case edits > allowed || length < 3:
		return 0, 0
	case len(a) == len(b) && inSeries(a, b), withoutDigits(a) == withoutDigits(b):
		return Sibling, edits
	}
	return Typo, edits
}

// inSeries reports whether two names of one length differ in one letter that serves
// as a number (zone-a, us-east-1b, a100) or that changes a short word's meaning (cpu, gpu).
func inSeries(a, b string) bool {
	at := 0
	for a[at] == b[at] {
		at++
	}
	letter := func(i int) bool { return i >= 0 && i < len(a) && a[i] >= 'a' && a[i] <= 'z' }
	return a[at+1:] == b[at+1:] && (len(a) <= 3 || !letter(at-1) && !letter(at+1))
}

func without(s, characters string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(characters, r) {
			return -1
		}
		return r
	}, s)
}

func bare(s string) string          { return without(s, "-_. ") }
func withoutDigits(s string) string { return without(s, "0123456789") }
func lastPart(key string) string    { return key[strings.LastIndexByte(key, '/')+1:] }

// stem is the same for names that differ only in punctuation and prefix.
func stem(name string) string { return bare(lastPart(name)) }

var synonymSets = [][]string{
	{"", "true", "yes", "on", "enabled", "present"},
	{"false", "no", "off", "disabled"},
	{"amd64", "x86_64", "x86-64", "x64", "x86"},
	{"arm64", "aarch64", "arm"},
	{"prod", "production"},
	{"dev", "development"},
}

func synonymsOf(word string) []string {
	for _, set := range synonymSets {
		if slices.Contains(set, word) {
			return set
		}
	}
	return nil
}
