package report

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/berth-scheduler/berth/answer"
)

// diffOf is what a fix changes, each hunk under its place: a file's line, or else the object.
func diffOf(changes ...answer.Change) (lines []Span) {
	for _, c := range changes {
		for _, h := range c.Diff {
			at := c.Kind + "/" + c.Name
			if h.Line > 0 {
				at = fmt.Sprintf("%s:%d", c.File, h.Line)
			}
			lines = append(lines, Faint("@@ "+at+"  "+h.Field))
			for _, line := range h.Removed {
				lines = append(lines, Bad("- "+line))
			}
			for _, line := range h.Added {
				lines = append(lines, Good("+ "+line))
			}
		}
	}
	return lines
}

// caveatsOf says what keeps a change from being a plain patch.
func caveatsOf(c answer.Change) (notes []string) {
	object := c.Kind + "/" + c.Name
	if c.KeepsPods {
		notes = append(notes, "the field is immutable: if "+object+" exists, delete it with --cascade=orphan, which leaves its pods and claims, and create it again")
	} else if c.Recreate {
		notes = append(notes, "the field is immutable: if "+object+" exists, it must be deleted and created again")
	}
	if c.Owner != "" {
		notes = append(notes, "a patch to "+object+" would be reverted: make the change in "+c.Owner)
	}
	return notes
}

// FixCommands returns the shell commands that carry out a fix, each starting with kubectl.
// There are none for a node or its devices, which an object does not bring about, or for an object whose owner would revert a patch.
func FixCommands(fix answer.Fix, kubectl string) []string {
	var commands []string
	in := func(namespace string) string {
		if namespace == "" {
			return kubectl
		}
		return kubectl + " -n " + ShellWord(namespace)
	}
	for _, c := range fix.Changes {
		if c.Create != nil {
			var created struct {
				Kind string `json:"kind"`
			}
			if json.Unmarshal(c.Create, &created) == nil && created.Kind != "Node" && created.Kind != "ResourceSlice" {
				commands = append(commands, fmt.Sprintf("printf %%s %s | %s create -f -", ShellWord(string(c.Create)), kubectl))
			}
			continue
		}
		if c.Owner != "" {
			continue
		}
		patch, _ := json.Marshal(c.Patch) // made of valid parts
		command := fmt.Sprintf("%s patch %s --type=json -p %s", in(c.Namespace), ShellWord(strings.ToLower(c.Kind)+"/"+c.Name), ShellWord(string(patch)))
		if c.Subresource != "" {
			command += " --subresource=" + c.Subresource
		}
		if c.Recreate {
			command += " --dry-run=client -o json | " + kubectl + " replace --force -f -"
		}
		if c.KeepsPods {
			command += " --cascade=orphan"
		}
		commands = append(commands, command)
	}
	if len(fix.DeletePods) > 0 {
		var namespace string
		var names []string
		flush := func() { commands = append(commands, in(namespace)+" delete pod "+strings.Join(names, " ")) }
		for _, key := range fix.DeletePods {
			podNamespace, name, _ := strings.Cut(key, "/")
			if podNamespace != namespace && len(names) > 0 {
				flush()
				names = nil
			}
			namespace, names = podNamespace, append(names, ShellWord(name))
		}
		flush()
	}
	return commands
}
