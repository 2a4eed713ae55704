package report

import (
	"regexp"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/answer"
)

func TestCommentIsShortAndKeepsUsersTextAsText(t *testing.T) {
	const githubLimit = 65_536
	text := "`@team [x](y) <img>\n```\n" + strings.Repeat("long ", 2000)
	lines := make([]string, 500)
	for i := range lines {
		lines[i] = text
	}
	var r answer.Check
	for range 5000 {
		d := answer.Difference{
			Check: answer.ByLint, Namespace: text, Workload: text, Text: text, Cause: text, Rule: text, Scenario: text, File: text, Environment: text, Help: text,
			Fix: &answer.Fix{Text: text, Changes: []answer.Change{{Diff: []answer.Hunk{{Field: text, Added: lines}}}}},
		}
		r.Worse, r.Better = append(r.Worse, d), append(r.Better, d)
		doubt := answer.Doubt{Kind: answer.DoubtUnchecked, Namespace: text, Workload: text, Text: text, Allowed: len(r.Doubts)%2 == 0}
		r.Doubts = append(r.Doubts, doubt)
	}
	var comment strings.Builder
	if err := CheckMarkdown(&comment, &r); err != nil || comment.Len() > githubLimit {
		t.Fatalf("%d bytes, error %v", comment.Len(), err)
	}
	prose := regexp.MustCompile("(?ms)^  ```diff$.*?^  ```$").ReplaceAllString(comment.String(), "")
	prose = regexp.MustCompile("`[^`\n]*`").ReplaceAllString(prose, "")
	if stray := regexp.MustCompile("@team|<img|\\[x|`").FindString(prose); stray != "" {
		t.Errorf("%q is outside code in:\n%.2000s", stray, prose)
	}
}
