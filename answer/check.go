package answer

// A Check says what a change makes worse, and what it makes better, anywhere in the cluster.
type Check struct {
	// Worse and Better come in the order plan, drill, lint. Neither is ever null.
	Worse  []Difference `json:"worse"`
	Better []Difference `json:"better"`
	// Doubts about what is the same in the base, such as a HelmRelease that did not change, are allowed.
	Doubts      Doubts   `json:"doubts,omitempty"`
	Assumptions []string `json:"assumptions"`
	// Changed counts the objects that differ from the base. Without base manifests, that is all of them.
	Changed int `json:"changed"`
}

// OK reports whether nothing got worse, and berth can vouch for that.
func (r *Check) OK() bool { return len(r.Worse) == 0 && !r.Doubts.Fail() }

// A Question is one of those that a Check asks before and after.
type Question string

// Each is named after its command.
const (
	ByPlan  Question = "plan"
	ByDrill Question = "drill"
	ByLint  Question = "lint"
)

// A Difference is one way in which a workload, or another object, fares otherwise after a change.
type Difference struct {
	Check     Question `json:"check"`
	Namespace string   `json:"namespace"`
	Workload  string   `json:"workload"`
	Text      string   `json:"text"`
	Cause     string   `json:"cause,omitempty"`
	Rule      string   `json:"rule,omitempty"`     // of lint
	Scenario  string   `json:"scenario,omitempty"` // of a drill, as the words that follow "berth drill"
	// File and Line are those of its manifest, if it has one.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
	// Environment names the overlay or values file, where several define the same objects.
	Environment string `json:"environment,omitempty"`
	// Fix was tried, and cured it. Help is lint's advice, which was not.
	Fix  *Fix   `json:"fix,omitempty"`
	Help string `json:"help,omitempty"`
}
