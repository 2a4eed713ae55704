package kubetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/berth-scheduler/berth/internal/release"
)

// Version is the release of Kubernetes that berth is compared with, unless BERTH_KUBE_VERSION names another.
var Version = cmp.Or(os.Getenv("BERTH_KUBE_VERSION"), release.Default.String()+".3")

// ErrNoBinaries means that this machine neither has the Kubernetes binaries nor can install them.
var ErrNoBinaries = errors.New("no Kubernetes binaries: set KUBE_BIN to a folder with etcd, kube-apiserver, " +
	"kube-scheduler, kube-controller-manager and kubectl " + Version + ", or put micromamba on the PATH to have them installed")

// Binaries returns the folder of the Kubernetes binaries. That is KUBE_BIN if it is set,
// and otherwise a folder in the user's cache that micromamba fills on first use.
func Binaries() (string, error) { return binaries() }

var binaries = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("KUBE_BIN"); dir != "" {
		if err := checkBinaries(dir); err != nil {
			return "", fmt.Errorf("KUBE_BIN: %w", err)
		}
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w (%w)", ErrNoBinaries, err)
	}
	prefix := filepath.Join(cache, "kube-"+Version)
	dir := filepath.Join(prefix, "bin")
	if checkBinaries(dir) == nil {
		return dir, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", ErrNoBinaries
	}
	return dir, install(prefix, "kubernetes-server="+Version, "kubernetes-client="+Version, "etcd")
})

func checkBinaries(dir string) error {
	for _, name := range []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"} {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// install fills prefix by way of a rename, because the tests of several packages may get here at once.
func install(prefix string, packages ...string) error {
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(prefix), "kube-install-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	staged := filepath.Join(scratch, "env")
	out, err := exec.Command("micromamba", append([]string{"create", "--quiet", "--yes", "--prefix", staged,
		"--override-channels", "--channel", "conda-forge"}, packages...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("installing %s with micromamba: %w\n%s", strings.Join(packages, " "), err, out)
	}
	if err := os.Rename(staged, prefix); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // another test was first
}

// RequireBinaries returns the folder of the Kubernetes binaries, or skips the test if
// there are none to be had. Where CI is set it fails the test instead.
func RequireBinaries(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short starts no control plane")
	}
	dir, err := Binaries()
	if errors.Is(err, ErrNoBinaries) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	Must(t, err)
	return dir
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	plainBerth = sync.OnceValues(func() (string, error) { return BuildBerth(context.Background()) })
	racyBerth  = sync.OnceValues(func() (string, error) { return BuildBerth(context.Background(), "-race") })
)

// Berth returns the path of the berth binary, which it builds once in each process.
func Berth(t testing.TB) string {
	t.Helper()
	return built(t, plainBerth)
}

// BerthWithRace is Berth with the race detector built in.
func BerthWithRace(t testing.TB) string {
	t.Helper()
	return built(t, racyBerth)
}

func built(t testing.TB, build func() (string, error)) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short builds no binary")
	}
	path, err := build()
	Must(t, err)
	return path
}

// BuildBerth builds berth from the module around the working directory, into that module's .build folder.
func BuildBerth(ctx context.Context, flags ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := strings.TrimSpace(string(out))

	// The go command caches a test's result until a file or folder that the test read changes.
	for _, sources := range []string{"cmd", "internal"} {
		if err := filepath.WalkDir(filepath.Join(root, sources), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}

	// Other test processes may be running the last build, so replace it in one step.
	target := filepath.Join(root, ".build", "berth"+strings.Join(flags, ""), "berth")
	staged := fmt.Sprintf("%s.%d", target, os.Getpid())
	defer os.Remove(staged)
	build := exec.CommandContext(ctx, "go", append(append([]string{"build", "-o", staged}, flags...), "./cmd/berth")...)
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building berth: %w\n%s", err, out)
	}
	return target, os.Rename(staged, target)
}
