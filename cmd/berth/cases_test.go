package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A check is one command of a case, and what must hold of its answer.
type check struct {
	Run         string
	Exit        []int
	Says, Never []string       // patterns, for both outputs together
	Keeps       string         // a file that must stay as it is
	JSON        map[string]any // part of the answer under -o json
	FirstFix    string         // a pattern
}

// TestCases runs each folder of testdata/cases: small inputs that are easy to get wrong, with the right answer.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("../../testdata/cases/*/*/case.json")
	if err != nil || len(files) == 0 {
		t.Fatal("no cases", err)
	}
	for _, file := range files {
		folder := filepath.Dir(file)
		t.Run(filepath.Base(filepath.Dir(folder))+"/"+filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			var c struct{ Checks []check }
			if err := json.Unmarshal(readFile(t, file), &c); err != nil || len(c.Checks) == 0 {
				t.Fatal("no checks", err)
			}
			for _, check := range c.Checks {
				check.run(t, folder)
			}
		})
	}
}

func (c check) run(t *testing.T, folder string) {
	scratch := t.TempDir()
	if err := os.CopyFS(scratch, os.DirFS(folder)); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, status := runIn(t, scratch, c.Run)
	text := stdout + stderr
	if !slices.Contains(c.Exit, status) || matches(`^goroutine \d+ |^fatal error: `, text) {
		t.Fatalf("berth %s: exit status %d, want one of %v\n%s", c.Run, status, c.Exit, text)
	}
	for _, pattern := range slices.Concat(c.Says, c.Never) {
		if want := slices.Contains(c.Says, pattern); matches(pattern, text) != want {
			t.Errorf("berth %s: a match for /%s/ is %v, want %v\n%s", c.Run, pattern, !want, want, text)
		}
	}
	if c.Keeps != "" && !bytes.Equal(readFile(t, filepath.Join(scratch, c.Keeps)), readFile(t, filepath.Join(folder, c.Keeps))) {
		t.Errorf("berth %s changed %s", c.Run, c.Keeps)
	}
	if c.JSON == nil && c.FirstFix == "" {
		return
	}
	stdout, _, _ = runIn(t, scratch, c.Run+" -o json")
	var (
		whole  map[string]any
		answer struct {
			Pods []struct{ Fixes []struct{ Text string } }
		}
	)
	if err := errors.Join(json.Unmarshal([]byte(stdout), &whole), json.Unmarshal([]byte(stdout), &answer)); err != nil {
		t.Fatal(err)
	}
	if !holds(c.JSON, whole) {
		t.Errorf("berth %s: want %v in\n%s", c.Run, c.JSON, stdout)
	}
	first := ""
	for _, pod := range slices.Backward(answer.Pods) {
		if len(pod.Fixes) > 0 {
			first = pod.Fixes[0].Text
		}
	}
	if !matches(c.FirstFix, first) {
		t.Errorf("berth %s: the first fix is %q, want /%s/", c.Run, first, c.FirstFix)
	}
}

func runIn(t *testing.T, folder, args string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), "berth", strings.Fields(args)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = folder, append(os.Environ(), "KUBECONFIG="+os.DevNull), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("(?im)" + pattern).MatchString(text)
}

// holds reports whether got has all that want has. A count that is left out is zero.
func holds(want, got any) bool {
	fields, isObject := want.(map[string]any)
	if !isObject {
		return reflect.DeepEqual(want, got) || want == 0.0 && got == nil
	}
	object, _ := got.(map[string]any)
	for name, value := range fields {
		if !holds(value, object[name]) {
			return false
		}
	}
	return object != nil
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
