package source

import (
	"io/fs"
	"os"
	"slices"

	"github.com/berth-scheduler/berth/internal/object"
)

// IsSavedSnapshot reports whether berth wrote the file: its snapshots are lists that start with a SnapshotInfo.
func IsSavedSnapshot(path string) bool {
	raw, err := os.Open(path)
	if err != nil {
		return false
	}
	defer raw.Close()
	in, err := text(raw)
	if err != nil {
		return false
	}
	saved := false
	c := cutter{in: in, budget: newBudget(maxClusterText)}
	c.emit = func(text []byte, _ object.Origin, _ bool, from *list) bool {
		first, _, fault := (&piece{text: text}).toJSON(nil)
		saved = from != nil && fault == nil && typeOf(first) == infoType
		return false
	}
	return c.run() == nil && saved
}

// Include reports whether a file is among those of a cluster, under any name.
func (f Files) Include(target fs.FileInfo) bool {
	files, _ := f.list(true) // reading them reports any error
	return slices.ContainsFunc(files, func(file file) bool {
		info, err := os.Stat(file.path)
		if stdin, ok := f.Stdin.(fs.File); ok && file.path == "-" {
			info, err = stdin.Stat()
		}
		return err == nil && os.SameFile(info, target)
	})
}
