package answer

import (
	"fmt"
	"slices"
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
	Chart    string `json:"chart,omitempty"`    // the name of that chart, in lint
	Field    string `json:"field,omitempty"`    // such as "spec.template.spec.tolerations[0]"
	Text     string `json:"text"`
	Help     string `json:"help"`
}

// Place is "file:line", or as much of that as is known.
func (f Finding) Place() string {
	if f.Line == 0 {
		return f.File
	}
	return fmt.Sprintf("%s:%d", f.File, f.Line)
}

// FindingCounts are of findings, by severity.
type FindingCounts struct {
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	Notes    int `json:"notes"`
}
