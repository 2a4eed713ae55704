package engine_test

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The engine has no I/O, clock, logger, randomness or goroutine, so that its answers depend on its input alone.
func TestEngineTouchesNothingOutsideItself(t *testing.T) {
	for _, dir := range []string{".", "devices", "nodeset", "profile", "scoresum"} {
		checkImports(t, dir)
	}
}

func checkImports(t *testing.T, dir string) {
	forbidden := []string{
		"bufio", "context", "crypto/rand", "io", "log", "math/rand", "net", "os", "sync", "syscall", "time",
		"k8s.io/client-go", "k8s.io/kubernetes", "github.com/berth-scheduler/berth",
	}
	if dir == "devices" { // upstream's library demands a context, which never ends
		forbidden = slices.DeleteFunc(forbidden, func(path string) bool { return path == "context" })
	}
	engine, err := build.ImportDir(dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range engine.Imports {
		if !slices.Contains([]string{"undo", "release", "object", "object/api"}, strings.TrimPrefix(path, "github.com/berth-scheduler/berth/internal/")) && !strings.Contains(path, "/internal/engine/") && slices.ContainsFunc(forbidden, func(root string) bool { return strings.HasPrefix(path+"/", root+"/") }) {
			t.Errorf("%s imports %s", engine.ImportPos[path][0], path)
		}
	}

	files := token.NewFileSet()
	for _, name := range engine.GoFiles {
		file, err := parser.ParseFile(files, filepath.Join(dir, name), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GoStmt:
				t.Errorf("%s starts a goroutine", files.Position(node.Pos()))
			case *ast.SelectorExpr:
				// Some helpers of Kubernetes demand a logger. The zero one discards everything.
				if from, ok := node.X.(*ast.Ident); ok && (node.Sel.Name == "Now" || from.Name == "klog" && node.Sel.Name != "Logger") {
					t.Errorf("%s uses %s.%s", files.Position(node.Pos()), from.Name, node.Sel.Name)
				}
			}
		}
	}
}
