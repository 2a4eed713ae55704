package kubetest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The releases of Helm that berth is compared with.
const (
	Helm3 = "3.19.0"
	Helm4 = "4.2.0"
)

// Helm returns a function that runs a release of the real Helm against the cluster. micromamba installs
// it in the user's cache on first use. Without micromamba the test is skipped, or fails where CI is set.
func (c *Cluster) Helm(t testing.TB, version string) func(ctx context.Context, args ...string) error {
	t.Helper()
	cache, err := os.UserCacheDir()
	Must(t, err)
	prefix := filepath.Join(cache, "helm-"+version)
	program, home := filepath.Join(prefix, "bin", "helm"), t.TempDir()
	if _, err := exec.LookPath(program); err != nil {
		if _, err := exec.LookPath("micromamba"); err != nil && os.Getenv("CI") == "" {
			t.Skipf("no Helm %s: put micromamba on the PATH to have it installed", version)
		}
		Must(t, install(prefix, "kubernetes-helm="+version))
	}
	return func(ctx context.Context, args ...string) error {
		cmd := exec.CommandContext(ctx, program, args...)
		// The developer's own settings, HELM_KUBEAPISERVER among them, are out of reach.
		cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + c.Kubeconfig}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("helm %s: %w\n%s", strings.Join(args, " "), err, out)
		}
		return nil
	}
}
