package main

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/cli"
)

// TestCommandsInTheDocs runs what the docs show of the bundled examples. In a transcript a line of "…" stands for any lines.
func TestCommandsInTheDocs(t *testing.T) {
	run := func(arguments string) (output string, status int) {
		var out bytes.Buffer
		status = cli.Run(strings.Fields("berth "+arguments), nil, &out, &out)
		return out.String(), status
	}
	pages, shown := readDocs(t), 0
	first := regexp.MustCompile(`go run ./cmd/berth ([^#\n]+)`).FindStringSubmatch(pages["README.md"])
	if output, status := run(first[1]); status != 0 || !strings.Contains(output, " placed") {
		t.Errorf("the first command exits %d and prints:\n%s", status, output)
	}
	transcripts := regexp.MustCompile("(?s)```\\w+\n\\$ berth ([^\n]* (?:examples|testdata)/[^\n]+)\n(.*?)```")
	for page, text := range pages {
		for _, transcript := range transcripts.FindAllStringSubmatch(text, -1) {
			shown++
			want := "^" + strings.ReplaceAll(regexp.QuoteMeta(transcript[2]), "…\n", `(.*\n)*`) + "$"
			if output, _ := run(transcript[1]); !regexp.MustCompile(want).MatchString(output) {
				t.Errorf("%s: berth %s prints:\n%s", page, transcript[1], output)
			}
		}
	}
	if shown == 0 {
		t.Error("the docs have no transcripts")
	}
}

// readDocs moves to the repository's root, and returns the pages by their paths.
func readDocs(t *testing.T) map[string]string {
	t.Chdir("../..")
	paths, err := filepath.Glob("docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no docs: %v", err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, "README.md", "CHANGELOG.md", "examples/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, link := readDocs(t), regexp.MustCompile(`\]\(([^)#:]*)(#[^)]+)?\)`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	hasHeading := func(text, anchor string) bool {
		for line := range strings.Lines(text) {
			title := strings.TrimSpace(punctuation.ReplaceAllString(strings.ToLower(line), ""))
			if line[0] == '#' && "#"+strings.ReplaceAll(title, " ", "-") == anchor {
				return true
			}
		}
		return false
	}
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if match[2] != "" && !hasHeading(pages[target], match[2]) {
				t.Errorf("%s: %s has no heading %s", page, target, match[2])
			}
		}
	}
}
