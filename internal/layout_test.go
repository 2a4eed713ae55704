package internal

import (
	"go/build"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/berth-scheduler/berth"

// A layout gives the layer of each package in the table of docs/architecture.md.
type layout map[string]int

func readLayout(t *testing.T) layout {
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	layers := layout{}
	for _, row := range regexp.MustCompile(`(?m)^\| (\d+) \| (.*?) \|`).FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(row[2], ", ") {
			layers[strings.Trim(name, "`")], _ = strconv.Atoi(row[1]) // it is all digits
		}
	}
	return layers
}

// home returns the package of the table that an import path is, or lies within, or else "".
func (l layout) home(importPath string) string {
	if importPath == module {
		return "berth"
	}
	for name := strings.TrimPrefix(strings.TrimPrefix(importPath, module+"/"), "internal/"); name != "."; name = path.Dir(name) {
		if _, listed := l[name]; listed {
			return name
		}
	}
	return ""
}

func TestImportsFollowTheLayout(t *testing.T) {
	layers, found := readLayout(t), map[string]bool{}
	check := func(dir, importPath string) {
		pkg, _ := build.ImportDir(dir, 0) // a folder may hold no code
		if len(pkg.GoFiles) == 0 {
			return
		}
		from := layers.home(importPath)
		if found[from] = true; from == "" {
			t.Errorf("%s has no row in docs/architecture.md", importPath)
			return
		}
		for _, imported := range pkg.Imports {
			if to := layers.home(imported); strings.HasPrefix(imported, module) && to != from && (to == "" || layers[to] >= layers[from]) {
				t.Errorf("%s: %s, in layer %d, imports %s, which is not beneath it", pkg.ImportPos[imported][0], from, layers[from], imported)
			} else if from == "cli" && layers[to] > layers["release"] && !slices.Contains([]string{"berth", "answer", "report", "serve", "watch"}, to) {
				t.Errorf("%s: the command line imports %s, and should ask package berth", pkg.ImportPos[imported][0], imported)
			}
		}
	}
	check("..", module)
	check("../answer", module+"/answer")
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case dir == "testing" || strings.HasSuffix(dir, "test") || entry.Name() == "testdata":
			return fs.SkipDir // what tests use may import anything
		}
		check(dir, path.Join(module, "internal", filepath.ToSlash(dir)))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for name := range layers {
		if !found[name] {
			t.Errorf("docs/architecture.md lists %s, which does not exist", name)
		}
	}
}
