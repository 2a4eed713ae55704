// Package checkout names files as a code host does: from the root of their Git repository.
package checkout

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

// A Checkout is the repository around the working directory, or else that directory.
type Checkout struct {
	root   string
	charts func() map[string][]string // their folders by their names, the nearest first
}

// Here returns the checkout that holds the working directory.
func Here() *Checkout {
	here := resolve(".")
	c := &Checkout{root: here}
	for dir := here; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			c.root = dir
			break
		}
	}
	c.charts = sync.OnceValue(func() map[string][]string { return findCharts(c.root, c.Path(here)) })
	return c
}

// resolve makes a path absolute and free of links, as far as it can.
func resolve(file string) string {
	absolute, _ := filepath.Abs(file)
	if target, err := filepath.EvalSymlinks(absolute); err == nil {
		return target
	} else if parent := filepath.Dir(absolute); absolute != "" && parent != absolute {
		return filepath.Join(resolve(parent), filepath.Base(absolute))
	}
	return cmp.Or(absolute, file)
}

// Path returns a file's path from the root, with slashes, or its absolute path if it lies outside.
func (c *Checkout) Path(file string) string {
	file = resolve(file)
	if relative, err := filepath.Rel(c.root, file); err == nil && filepath.IsLocal(relative) {
		file = relative
	}
	return filepath.ToSlash(file)
}

// Template returns the path of the file that Helm calls name, which starts with the chart's name, not its
// folder. For a subchart that is only here as a package, it is the Chart.yaml that asks for that.
func (c *Checkout) Template(name string) string {
	// The innermost chart may lie in its parent's charts folder, or anywhere else in the repository.
	nested := strings.Split(name, "/charts/")
	for i := range nested {
		chart, file, _ := strings.Cut(strings.Join(nested[i:], "/charts/"), "/")
		for _, folder := range c.charts()[chart] {
			if _, err := os.Stat(filepath.Join(c.root, folder, file)); err == nil {
				return c.Path(filepath.Join(c.root, folder, file))
			}
		}
	}
	chart, _, _ := strings.Cut(name, "/")
	if folders := c.charts()[chart]; folders != nil {
		return path.Join(folders[0], chartFile)
	}
	return name
}

const chartFile = "Chart.yaml"

// findCharts passes over what it cannot read, since a template that is not found keeps Helm's name for it.
func findCharts(root, near string) map[string][]string {
	charts, files := map[string][]string{}, os.DirFS(root)
	_ = fs.WalkDir(files, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.Name() == chartFile && entry.Type().IsRegular():
			var chart struct{ Name string }
			if text, err := fs.ReadFile(files, file); err == nil && yaml.Unmarshal(text, &chart) == nil {
				charts[chart.Name] = append(charts[chart.Name], path.Dir(file))
			}
		}
		return nil
	})
	distance := func(folder string) int {
		way, _ := filepath.Rel(near, folder)
		return strings.Count(filepath.ToSlash(way), "/") + strings.Count(way, "..")
	}
	for _, folders := range charts {
		slices.SortStableFunc(folders, func(a, b string) int { return distance(a) - distance(b) })
	}
	return charts
}
