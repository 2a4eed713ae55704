package berth_test

import (
	"context"
	"errors"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const module = "github.com/berth-scheduler/berth"

type question func(context.Context, *berth.Cluster, *berth.Manifests) (any, error)

func asking[O, A any](method func(*berth.Cluster, context.Context, *berth.Manifests, O) (*A, error), options O) question {
	return func(ctx context.Context, c *berth.Cluster, m *berth.Manifests) (any, error) {
		return method(c, ctx, m, options)
	}
}

var questions = []question{
	asking((*berth.Cluster).Plan, berth.PlanOptions{Map: true, Trace: true}),
	asking((*berth.Cluster).Why, berth.WhyOptions{Map: true}),
	asking((*berth.Cluster).Drill, berth.DrillOptions{Map: true}),
	asking((*berth.Cluster).Drill, berth.DrillOptions{Action: berth.Drain{Surge: 1}, Targets: []string{"zone"}}),
	asking((*berth.Cluster).Fit, berth.FitOptions{SurviveZone: true}),
	asking((*berth.Cluster).Size, berth.SizeOptions{Map: true}),
	asking((*berth.Cluster).Lint, berth.LintOptions{}),
	asking((*berth.Cluster).Audit, berth.AuditOptions{Map: true}),
}

// eachIncident calls test with a way to load a cluster afresh, and manifests for it.
func eachIncident(t *testing.T, test func(t *testing.T, fresh func() (*berth.Cluster, *berth.Manifests))) {
	inputs := [][2]string{{"examples/pools.yaml", "examples/four-on-three.yaml"}}
	for _, path := range must(filepath.Glob("testdata/incidents/*/cluster.yaml")) {
		inputs = append(inputs, [2]string{path, filepath.Join(filepath.Dir(path), "workload.yaml")})
	}
	for _, paths := range inputs {
		t.Run(paths[0], func(t *testing.T) {
			test(t, func() (*berth.Cluster, *berth.Manifests) {
				return must(berth.Load(t.Context(), berth.Files{Paths: paths[:1]}, berth.Settings{})), must(berth.ReadManifests(t.Context(), berth.Files{Paths: paths[1:]}))
			})
		})
	}
}

// sameAsFresh asks every question of one cluster, all at once, and expects what each gets from a cluster of its own.
func sameAsFresh(t *testing.T, used *berth.Cluster, manifests *berth.Manifests, fresh func() (*berth.Cluster, *berth.Manifests)) {
	var asked sync.WaitGroup
	for i, ask := range questions {
		asked.Go(func() {
			c, m := fresh()
			want, wantErr := ask(t.Context(), c, m)
			got, err := ask(t.Context(), used, manifests)
			if diff := cmp.Diff(want, got); diff != "" || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Errorf("question %d: error %v, want %v\n%s", i, err, wantErr, diff)
			}
		})
	}
	asked.Wait()
}

func TestAQuestionLeavesNoTrace(t *testing.T) {
	eachIncident(t, func(t *testing.T, fresh func() (*berth.Cluster, *berth.Manifests)) {
		cluster, manifests := fresh()
		for _, ask := range questions {
			_, _ = ask(t.Context(), cluster, manifests)
		}
		sameAsFresh(t, cluster, manifests, fresh)
	})
}

func TestCancellingStopsASweepAndLeavesNoTrace(t *testing.T) {
	eachIncident(t, func(t *testing.T, fresh func() (*berth.Cluster, *berth.Manifests)) {
		cluster, manifests := fresh()
		if len(must(cluster.Drill(t.Context(), manifests, berth.DrillOptions{})).Scenarios) < 2 {
			return
		}
		ctx, cancel := context.WithCancel(t.Context())
		played := 0
		drill, err := cluster.Drill(ctx, manifests, berth.DrillOptions{Options: berth.Options{Progress: func(int, int) {
			played++
			cancel()
		}}})
		if drill != nil || !errors.Is(err, context.Canceled) || played != 1 {
			t.Errorf("got the error %v after %d scenarios", err, played)
		}
		for i, ask := range questions {
			if _, err := ask(ctx, cluster, manifests); !errors.Is(err, context.Canceled) {
				t.Errorf("question %d: got the error %v", i, err)
			}
		}
		sameAsFresh(t, cluster, manifests, fresh)
	})
}

func TestMistakesAreErrors(t *testing.T) {
	ctx := t.Context()
	cluster, manifests := load(ctx, "examples/ssd.yaml")
	_, pruning := load(ctx, "examples/ssd.yaml")
	pruning.Delivery.Prune = labels.Everything()
	failure := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"a plan needs manifests":     failure(cluster.Plan(ctx, nil, berth.PlanOptions{})),
		"replays is negative":        failure(cluster.Plan(ctx, manifests, berth.PlanOptions{Replays: new(-1)})),
		"selector that is not empty": failure(cluster.Plan(ctx, pruning, berth.PlanOptions{})),
		"cannot be negative":         failure(cluster.Drill(ctx, nil, berth.DrillOptions{Action: berth.Drain{Surge: -1}})),
		"no manifests or targets":    failure(cluster.Fit(ctx, nil, berth.FitOptions{})),
		"no manifests or cluster":    failure(must(berth.Load(ctx, berth.NoCluster{}, berth.Settings{})).Lint(ctx, nil, berth.LintOptions{})),
		"needs a Config":             failure(berth.Load(ctx, berth.Live{}, berth.Settings{})),
		"kubeconfig: ":               failure(berth.Load(ctx, berth.Kubeconfig{Path: filepath.Join(t.TempDir(), "none")}, berth.Settings{})),
		"is not a release":           failure(berth.Load(ctx, berth.NoCluster{}, berth.Settings{KubeVersion: "latest"})),
		"object 1 is nil":            failure(berth.Load(ctx, berth.Objects{nil}, berth.Settings{})),
		"apiVersion and kind":        failure(berth.ReadManifests(ctx, berth.Objects{&runtime.Unknown{}})),
		"no paths":                   failure(berth.ReadManifests(ctx, berth.Files{})),
		":2: ":                       failure(berth.ReadManifests(ctx, berth.Objects{&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, &v1.Pod{}})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, &complaints)
	}
	return strings.TrimSpace(string(out))
}

func TestNothingInternalShows(t *testing.T) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(goCommand(t, ".", "list", "-export", "-f", "{{.Export}}", path))
	})
	for _, path := range []string{module, module + "/answer"} {
		scope := must(compiled.Import(path)).Scope()
		for _, name := range slices.DeleteFunc(scope.Names(), func(name string) bool { return !token.IsExported(name) }) {
			for _, shown := range shownBy(scope.Lookup(name)) {
				if text := types.Unalias(shown).String(); strings.Contains(text, module+"/internal/") {
					t.Errorf("%s.%s shows %s", path, name, text)
				}
			}
		}
	}
}

// shownBy lists the types that a caller meets in a declaration.
func shownBy(object types.Object) []types.Type {
	shown := []types.Type{object.Type()}
	if _, isType := object.(*types.TypeName); !isType {
		return shown
	}
	methods := types.NewMethodSet(types.NewPointer(object.Type()))
	switch underlying := object.Type().Underlying().(type) {
	case *types.Struct:
		for field := range underlying.Fields() {
			if field.Exported() || field.Embedded() {
				shown = append(shown, field.Type())
			}
		}
	case *types.Interface:
		methods = types.NewMethodSet(underlying)
	default:
		shown = append(shown, underlying)
	}
	for method := range methods.Methods() {
		if method.Obj().Exported() {
			shown = append(shown, method.Type())
		}
	}
	return shown
}

func TestAProgramInAModuleOfItsOwn(t *testing.T) {
	if testing.Short() {
		t.Skip("-short links no program")
	}
	root, dir := must(os.Getwd()), t.TempDir()
	program := string(must(os.ReadFile("examples/api/main.go")))
	if lines := strings.Count(program, "\n"); lines >= 30 {
		t.Errorf("it has %d lines", lines)
	}
	// With berth's own requirements, nothing need be fetched.
	requirements := strings.Replace(string(must(os.ReadFile("go.mod"))), "module "+module, "module example.com/api", 1)
	for name, text := range map[string]string{
		"main.go": program,
		"go.mod":  fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, module, root),
		"go.sum":  string(must(os.ReadFile("go.sum"))),
	} {
		kubetest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	got := goCommand(t, dir, "run", ".", filepath.Join(root, "examples/cluster.yaml"), filepath.Join(root, "examples/gpu.yaml"))
	if want := "2 placed, 0 pending\nat worst, lose gpu-a strands 2"; got != want {
		t.Errorf("it printed %q, want %q", got, want)
	}
}

func TestAKubeconfigGivesWhatItsObjectsGive(t *testing.T) {
	c, ctx := kubetest.New(t), t.Context()
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Status: v1.NodeStatus{Allocatable: v1.ResourceList{"pods": resource.MustParse("7")}}}
	kubetest.Must(t, c.Load(ctx, node))
	for _, from := range []berth.ClusterSource{berth.Kubeconfig{Path: c.Kubeconfig}, berth.Objects{node}} {
		pools := must(must(berth.Load(ctx, from, berth.Settings{})).Audit(ctx, nil, berth.AuditOptions{})).Pools
		if len(pools) != 1 || pools[0].Allocatable["pods"] != 7 {
			t.Errorf("%T: got the pools %+v", from, pools)
		}
	}
}
