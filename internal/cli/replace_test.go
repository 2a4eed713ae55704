//go:build unix

package cli

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestASignalLeavesOnlyTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "cluster.yaml")
	if err := os.WriteFile(path, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	err := replaceFile(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		<-t.Context().Done()
		return nil
	})
	left, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(path); err == nil || len(left) != 1 || string(text) != "old" {
		t.Errorf("got error %v, files %v and text %q; want an error and the old file alone", err, left, text)
	}
}
