// Package finding places and orders the findings of lint and audit, and raises the doubts that any answer may come with.
package finding

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/object"
)

// At returns the finding with its field set, and its place in a manifest, which may be nil.
func At(f answer.Finding, m *object.Manifest, field string) answer.Finding {
	f.Field = field
	if m != nil {
		f.File, f.Line, f.Template = m.File, m.LineOf(field), m.Template
	}
	return f
}

// Sort puts the gravest findings first, and then goes by file, object and line.
func Sort(findings []answer.Finding) {
	slices.SortFunc(findings, func(a, b answer.Finding) int {
		if a.Severity != b.Severity {
			return cmp.Compare(slices.Index(answer.Severities, a.Severity), slices.Index(answer.Severities, b.Severity))
		}
		if order := cmp.Or(strings.Compare(a.File, b.File), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Object, b.Object)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Line, b.Line), strings.Compare(a.Rule, b.Rule), strings.Compare(a.Field, b.Field), strings.Compare(a.Text, b.Text))
	})
}

// Count counts findings.
func Count(findings []answer.Finding) (t answer.FindingCounts) {
	for _, f := range findings {
		switch f.Severity {
		case answer.Error:
			t.Errors++
		case answer.Warning:
			t.Warnings++
		case answer.Note:
			t.Notes++
		}
	}
	return t
}
