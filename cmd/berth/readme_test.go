package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/cli"
)

// TestReadmeCommands runs what the README shows. In its transcripts a line of "…" stands for any lines.
func TestReadmeCommands(t *testing.T) {
	t.Chdir("../..")
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	run := func(arguments string) (output string, status int) {
		var out bytes.Buffer
		status = cli.Run(strings.Fields("berth "+arguments), nil, &out, &out)
		return out.String(), status
	}

	first := regexp.MustCompile(`go run ./cmd/berth ([^#\n]+)`).FindSubmatch(readme)
	if output, status := run(string(first[1])); status != 0 || !strings.Contains(output, " placed") {
		t.Errorf("the first command exits %d and prints:\n%s", status, output)
	}
	transcripts := regexp.MustCompile("(?s)```console\n\\$ berth ([^\n]+)\n(.*?)```").FindAllSubmatch(readme, -1)
	if len(transcripts) == 0 {
		t.Fatal("the README has no transcripts")
	}
	for _, transcript := range transcripts {
		shown := "^" + strings.ReplaceAll(regexp.QuoteMeta(string(transcript[2])), "…\n", `(.*\n)*`) + "$"
		if output, _ := run(string(transcript[1])); !regexp.MustCompile(shown).MatchString(output) {
			t.Errorf("berth %s prints:\n%s", transcript[1], output)
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	t.Chdir("../..")
	pages, err := filepath.Glob("docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no docs: %v", err)
	}
	link := regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
	for _, page := range append(pages, "README.md", "examples/README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range link.FindAllSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(match[1]))); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
