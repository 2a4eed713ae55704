package shadow

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source"
)

// An archive is a folder of disagreements. Its bound is on the files that are there, so it holds across restarts.
type archive struct {
	dir  string // "" to save none
	most int
}

const savedPrefix = "disagreement-"

func (a archive) prepare() error {
	if a.dir == "" {
		return nil
	}
	return os.MkdirAll(a.dir, 0o700)
}

// save writes the cluster as it stood when a pod was decided. It returns the command that shows berth's answer, or "" if it may not save.
func (a archive) save(state source.State, pod *object.Pod) (command string, err error) {
	if a.dir == "" {
		return "", nil
	}
	files, err := os.ReadDir(a.dir)
	files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return !strings.HasPrefix(f.Name(), savedPrefix) })
	if err != nil || len(files) >= a.most {
		return "", err
	}
	snapshot := state.Freeze()()
	// Other waiting pods would be placed first, and change the answer.
	snapshot.Pods = slices.DeleteFunc(snapshot.Pods, func(p *object.Pod) bool {
		return p.NodeName == "" && placeOf(p) == "" && p.UID() != pod.UID()
	})
	file, err := os.CreateTemp(a.dir, fmt.Sprintf("%s%s_%.100s-*.yaml", savedPrefix, pod.Shape.Namespace, pod.Name))
	if err != nil {
		return "", err
	}
	if err := errors.Join(source.WriteYAML(file, snapshot), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return fmt.Sprintf("berth why -n %s pod/%s --snapshot %s", pod.Shape.Namespace, pod.Name, filepath.Base(file.Name())), nil
}
