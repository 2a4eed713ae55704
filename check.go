package berth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/check"
	"github.com/berth-scheduler/berth/internal/checkout"
	"github.com/berth-scheduler/berth/internal/gitops"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/words"
)

// A Change is manifests, and the base that they replace.
type Change struct {
	// Delivery applies where the cluster is the base. Base manifests say by themselves what goes.
	Delivery Delivery

	environments []check.Change
	unread       answer.Doubts
}

// A Base is what a change starts from. With neither field set, that is the cluster as it is.
type Base struct {
	Paths []string // manifests
	Ref   string   // a Git commit of the repository around the working directory, which has the base at the same paths
}

// ReadChange reads folders as a GitOps repository is laid out: it builds each kustomization
// that no other includes, and renders charts with the helm on the PATH.
func ReadChange(ctx context.Context, head Files, base Base) (*Change, error) {
	if len(head.Paths) == 0 || base.Paths != nil && base.Ref != "" {
		return nil, errors.New("a change needs paths, and at most one base")
	}
	repository := checkout.Here()
	tree := gitops.Tree{Root: repository.Root(), Remotes: repository.Remotes(ctx), Files: head.source()}
	for _, file := range head.Except {
		tree.Except = append(tree.Except, repository.Path(file))
	}
	old := tree
	old.Files.Paths, old.Files.Warn = base.Paths, nil
	if base.Ref != "" {
		scratch, err := os.MkdirTemp("", "berth-base-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(scratch) }()
		if old.Root, err = repository.Export(ctx, base.Ref, scratch); err != nil {
			return nil, err
		}
		if tree.Files.Paths, old.Files.Paths, err = samePaths(repository, head.Paths, old.Root); err != nil {
			return nil, err
		}
	}
	after, err := tree.Read(ctx)
	if err != nil {
		return nil, err
	}
	before, err := old.Read(ctx)
	if err != nil {
		return nil, err
	}
	for _, unit := range before {
		for _, m := range unit.Manifests {
			if file, ok := strings.CutPrefix(m.File, old.Root+string(filepath.Separator)); ok && base.Ref != "" {
				m.File = base.Ref + ":" + filepath.ToSlash(file) // the scratch folder will be gone
			}
		}
		for i := range min(len(base.Paths), len(head.Paths)) {
			if rest, ok := strings.CutPrefix(unit.Name+"/", repository.Path(base.Paths[i])+"/"); ok {
				unit.Name = path.Join(repository.Path(head.Paths[i]), rest) // so that it meets its counterpart
				break
			}
		}
	}
	var change Change
	change.environments, change.unread, err = check.Changes(before, after, base.Paths == nil && base.Ref == "")
	return &change, err
}

// samePaths finds paths in the working tree and under another root. Each side leaves out those that only the other has.
func samePaths(repository *checkout.Checkout, paths []string, root string) (here, there []string, err error) {
	for _, file := range paths {
		within := filepath.FromSlash(repository.Path(file))
		_, missing := os.Stat(file)
		_, wasMissing := os.Stat(filepath.Join(root, within))
		if missing != nil && wasMissing != nil || !filepath.IsLocal(within) {
			return nil, nil, fmt.Errorf("%s is no file or folder of this Git repository, so no commit has its base", words.WithoutSecrets(file))
		}
		if !errors.Is(missing, fs.ErrNotExist) {
			here = append(here, file)
		}
		if wasMissing == nil {
			there = append(there, filepath.Join(root, within))
		}
	}
	return here, there, nil
}

// Adapters returns the change's manifests, for a source of the cluster to take adapters from.
func (c *Change) Adapters() *Manifests {
	var all Manifests
	for _, e := range c.environments {
		all.list = slices.Concat(e.Base, all.list, e.Head)
	}
	return &all
}

// CheckOptions say how [Cluster.Check] judges. Namespace is not used: a change in one can hurt another.
type CheckOptions = LintOptions

// Check says what a change makes worse, and better, in the answers of Plan, Lint and a Drill of every node and zone.
func (c *Cluster) Check(ctx context.Context, change *Change, o CheckOptions) (*answer.Check, error) {
	if change == nil || len(change.environments) == 0 {
		return nil, errors.New("a check needs a change")
	}
	var applied *Manifests
	if first := change.environments[0]; first.FromCluster {
		applied = &Manifests{Delivery: change.Delivery, list: first.Head}
	}
	run := func(w *sim.World, _ []*object.Manifest, options check.Options) (*answer.Check, error) {
		environments := slices.Clone(change.environments)
		for i := range environments {
			var err error
			e := &environments[i]
			if e.Head, err = source.Check(e.Head, w.Release()); err != nil {
				return nil, err
			}
			if base, err := source.Check(e.Base, w.Release()); err == nil { // or else the change may be what mends it
				e.Base = base
			}
		}
		result, err := check.Run(w, environments, options)
		if err == nil {
			result.Doubts = append(result.Doubts, change.unread...)
		}
		return result, err
	}
	o.Namespace = ""
	return ask(ctx, c, applied, o.Options, run, check.Options{Lint: o.lint(c), Allow: o.allow(), Progress: o.Progress})
}
