package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Root is the folder that [Checkout.Path] starts from.
func (c *Checkout) Root() string { return c.root }

// Export writes the files of a commit into an empty folder. It goes through an
// index of its own there, so the user's index and working tree stay as they are.
// Before the first commit, HEAD has no files.
func (c *Checkout) Export(ctx context.Context, ref, dir string) (root string, err error) {
	root, index := filepath.Join(dir, "tree"), "GIT_INDEX_FILE="+filepath.Join(dir, "index")
	tree, err := c.git(ctx, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{tree}")
	if err != nil && ref == "HEAD" && c.unborn(ctx) {
		return root, os.Mkdir(root, 0o700)
	} else if err != nil {
		return "", fmt.Errorf("git has no commit %q here: %w\nhelp: a shallow clone must fetch it first", ref, err)
	}
	if _, err := c.git(ctx, []string{index}, "read-tree", tree); err != nil {
		return "", err
	}
	_, err = c.git(ctx, []string{index}, "checkout-index", "--all", "--prefix="+filepath.ToSlash(root)+"/")
	return root, err
}

// unborn reports whether HEAD is on a branch that has no commit yet.
func (c *Checkout) unborn(ctx context.Context) bool {
	_, noBranch := c.git(ctx, nil, "symbolic-ref", "--quiet", "HEAD")
	_, noCommit := c.git(ctx, nil, "rev-parse", "--verify", "--quiet", "HEAD")
	return noBranch == nil && noCommit != nil
}

// Remotes lists the addresses of the repository's remotes. There are none outside a repository.
func (c *Checkout) Remotes(ctx context.Context) (urls []string) {
	list, _ := c.git(ctx, nil, "config", "--get-regexp", `^remote\..*\.url$`) // it fails if nothing matches
	for line := range strings.Lines(list) {
		_, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls = append(urls, url)
	}
	return urls
}

func (c *Checkout) git(ctx context.Context, env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = c.root, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], cmp.Or(errorOf(stderr.String()), err))
	}
	return strings.TrimSpace(string(out)), nil
}

func errorOf(text string) error {
	if line, _, _ := strings.Cut(text, "\n"); line != "" {
		return errors.New(line)
	}
	return nil
}
