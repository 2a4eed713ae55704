package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// With these bounds a comment stays under GitHub's 65,536 characters, whatever the answer holds.
const (
	commentInFull = 10  // differences with their cause and fix
	commentListed = 10  // items of each further list
	commentPhrase = 260 // bytes of one text
	commentDiff   = 12  // lines of one fix
)

// CheckMarkdown writes a comment for a pull request: the verdict, then what a reviewer must act on, and the rest folded.
func CheckMarkdown(w io.Writer, r *answer.Check) error {
	var b strings.Builder
	mark := "✅"
	if !r.OK() {
		mark = "❌"
	}
	fmt.Fprintf(&b, "### %s berth: %s\n", mark, checkTally(r))
	inFull := min(commentInFull, len(r.Worse))
	for _, d := range r.Worse[:inFull] {
		fmt.Fprintf(&b, "\n%s\n", commentLine(d))
		for _, part := range [][2]string{{"Where", checkPlace(d)}, {"As in", d.Scenario}, {"Cause", d.Cause}, {"Help", d.Help}} {
			if part[1] != "" {
				fmt.Fprintf(&b, "- %s: %s\n", part[0], code(part[1]))
			}
		}
		if d.Fix != nil {
			fmt.Fprintf(&b, "- **Fix, verified:** %s\n", code(d.Fix.Text))
			writeDiff(&b, diffOf(d.Fix.Changes...))
		}
	}
	var failing, allowed, worse, better []string
	for _, d := range r.Doubts {
		line := string(d.Kind) + ": " + code(d.Text)
		if d.Workload != "" {
			line = code(d.Namespace+"/"+d.Workload) + " " + line
		}
		if d.Allowed {
			allowed = append(allowed, line)
		} else {
			failing = append(failing, line)
		}
	}
	for _, d := range r.Worse[inFull:] {
		worse = append(worse, commentLine(d))
	}
	for _, d := range r.Better {
		better = append(better, commentLine(d))
	}
	writeFold(&b, "Also worse", worse, false)
	writeFold(&b, "berth cannot vouch for", failing, true)
	writeFold(&b, "Better", better, len(r.Worse) == 0)
	writeFold(&b, "Not checked, and let pass", allowed, false)
	_, err := io.WriteString(w, b.String())
	return err
}

func commentLine(d answer.Difference) string {
	text := d.Text // berth's own words, but for lint's, which quote the user's
	if d.Check == answer.ByLint {
		text = code(d.Rule + ": " + d.Text)
	}
	return "**" + code(checkSubject(d)) + "** " + text
}

// code sets users' text in a code span. Nowhere else is it safe from being read as a mention, a link or markup.
func code(text string) string {
	return "`" + strings.ReplaceAll(clipped(text, commentPhrase), "`", "'") + "`"
}

func clipped(text string, bytes int) string {
	if text = Safe(text); len(text) > bytes {
		return strings.ToValidUTF8(text[:bytes], "") + "…"
	}
	return text
}

// writeDiff is safe from a line that would end the block, since each starts with a mark of its own.
func writeDiff(b *strings.Builder, lines []Span) {
	if len(lines) == 0 {
		return
	}
	b.WriteString("  ```diff\n")
	for _, line := range lines[:min(commentDiff, len(lines))] {
		b.WriteString("  " + clipped(line.text, commentPhrase/2) + "\n")
	}
	if more := len(lines) - commentDiff; more > 0 {
		b.WriteString("  # and " + words.Count(more, "more line") + "\n")
	}
	b.WriteString("  ```\n")
}

func writeFold(b *strings.Builder, title string, items []string, open bool) {
	if len(items) == 0 {
		return
	}
	tag := "<details>"
	if open {
		tag = "<details open>"
	}
	fmt.Fprintf(b, "\n%s<summary>%s (%s)</summary>\n\n", tag, title, words.Number(len(items)))
	for _, item := range items[:min(commentListed, len(items))] {
		b.WriteString("- " + item + "\n")
	}
	if more := len(items) - commentListed; more > 0 {
		b.WriteString("- and " + words.Number(more) + " more, in `-o json`\n")
	}
	b.WriteString("\n</details>\n")
}
