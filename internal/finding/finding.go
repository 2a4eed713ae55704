// Package finding is what lint and audit have to say about an object, and the doubts that any answer may come with.
package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/object"
)

// A Severity says how sure a finding is to hurt.
type Severity string

const (
	Error   Severity = "error"   // certain to fail
	Warning Severity = "warning" // does something other than it appears to
	Note    Severity = "note"    // a matter of opinion
)

// Severities lists them, gravest first.
var Severities = []Severity{Error, Warning, Note}

// AtLeast reports whether s is as grave as other. Nothing is as grave as an unknown severity.
func (s Severity) AtLeast(other Severity) bool {
	return slices.Index(Severities, s) <= slices.Index(Severities, other)
}

// A Rule is one kind of finding.
type Rule struct {
	Name    string `json:"name"`
	Summary string `json:"summary"` // when it is raised
}

// A Finding is one fact about one object, and apart from it, the fix.
type Finding struct {
	Rule      string   `json:"rule"`
	Severity  Severity `json:"severity"`
	Object    string   `json:"object"` // "Deployment/web"
	Namespace string   `json:"namespace"`
	// File is empty for an object that only the cluster has, and Line is 0 if unknown.
	File     string `json:"file"`
	Line     int    `json:"line"`
	Template string `json:"template,omitempty"` // the Helm chart's file
	Field    string `json:"field,omitempty"`    // such as "spec.template.spec.tolerations[0]"
	Text     string `json:"text"`
	Help     string `json:"help"`
}

// At returns the finding with its field set, and its place in a manifest, which may be nil.
func (f Finding) At(m *object.Manifest, field string) Finding {
	f.Field = field
	if m != nil {
		f.File, f.Line, f.Template = m.File, m.LineOf(field), m.Template
	}
	return f
}

// Place is "file:line", or as much of that as is known.
func (f Finding) Place() string {
	if f.Line == 0 {
		return f.File
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// Sort puts the gravest findings first, and then goes by file, object and line.
func Sort(findings []Finding) {
	slices.SortFunc(findings, func(a, b Finding) int {
		if a.Severity != b.Severity {
			return cmp.Compare(slices.Index(Severities, a.Severity), slices.Index(Severities, b.Severity))
		}
		return cmp.Or(
			strings.Compare(a.File, b.File), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Object, b.Object),
			cmp.Compare(a.Line, b.Line), strings.Compare(a.Rule, b.Rule), strings.Compare(a.Field, b.Field), strings.Compare(a.Text, b.Text))
	})
}

// Counts are of findings, by severity.
type Counts struct {
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	Notes    int `json:"notes"`
}

// Count counts findings.
func Count(findings []Finding) (t Counts) {
	for _, f := range findings {
		switch f.Severity {
		case Error:
			t.Errors++
		case Warning:
			t.Warnings++
		case Note:
			t.Notes++
		}
	}
	return t
}
