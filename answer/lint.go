package answer

// A Lint is all that lint has to say.
type Lint struct {
	Findings    []Finding   `json:"findings"`
	Assumptions []string    `json:"assumptions"`
	Doubts      Doubts      `json:"doubts,omitempty"`
	Summary     LintSummary `json:"summary"`
	// Rules are those that ran, policies among them.
	Rules []Rule `json:"-"`
}

// A LintSummary counts what was checked and what was found.
type LintSummary struct {
	Workloads int `json:"workloads"`
	FindingCounts
	Ignored int `json:"ignored"` // by annotation
}
