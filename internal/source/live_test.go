package source

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func expanded(s *object.Snapshot) object.Snapshot {
	w := *s
	w.Objects, w.Pods = s.All(), nil
	return w
}

func requireSame(t *testing.T, name string, wanted, read *object.Snapshot) {
	want, got := expanded(wanted), expanded(read)
	t.Helper()
	if !equality.Semantic.DeepEqual(want, got) {
		t.Errorf("%s differs:\n%s", name, cmp.Diff(want, got))
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// A rig is a real API server that holds testdata/workloads.yaml and seven nodes.
type rig struct{ *kubetest.Cluster }

func (r rig) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	out, err := r.Kubectl(t.Context(), args...)
	kubetest.Must(t, err)
	return out
}

func (r rig) read(t *testing.T, live Live) *object.Snapshot {
	t.Helper()
	if live.Config == nil {
		live.Config = r.Config
	}
	s, err := ReadLive(t.Context(), live)
	kubetest.Must(t, err)
	return s
}

func (r rig) as(user string) *rest.Config {
	config := rest.CopyConfig(r.Config)
	config.Impersonate.UserName = user
	return config
}

func (r rig) grant(t *testing.T, user, role string) {
	r.kubectl(t, "create", "clusterrolebinding", user, "--clusterrole", role, "--user", user)
	kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error {
		_, err := r.Kubectl(ctx, "auth", "can-i", "list", "pods", "--as", user)
		return err
	}))
}

func TestLive(t *testing.T) {
	// These make continue tokens expire within seconds.
	r := rig{kubetest.New(t, "--watch-cache=false", "--etcd-compaction-interval=1s")}
	for i := range 7 {
		kubetest.Must(t, r.Load(t.Context(), &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}}))
	}
	r.kubectl(t, "apply", "-f", "testdata/workloads.yaml")

	t.Run("pages, dumps and saved snapshots agree", r.testSourcesAgree)
	t.Run("expired token", r.testExpiredToken)
	t.Run("permissions", r.testPermissions)
	t.Run("changed templates", r.testChangedTemplates)
}

func (r rig) testSourcesAgree(t *testing.T) {
	whole := r.read(t, Live{})
	if !whole.ClusterAutoscaler || !strings.HasPrefix(whole.Version, "v1.") || whole.Gaps != nil {
		t.Errorf("autoscaler %v, version %q, gaps %q", whole.ClusterAutoscaler, whole.Version, whole.Gaps)
	}
	var done, total int
	requireSame(t, "paged", whole, r.read(t, Live{PageSize: 2, Progress: func(d, t int) { done, total = d, t }}))
	if done != total || total != len(whole.All()) {
		t.Errorf("progress ended at %d of %d, for %d objects", done, total, len(whole.All()))
	}

	saved := written(t, whole, WriteYAML)
	requireSame(t, "saved", whole, snapshotOf(t, saved))
	if i := bytes.Index(saved, []byte("hunter2")); i >= 0 {
		t.Errorf("a secret was saved: %s", saved[max(0, i-200):i+7])
	}

	resources := []string{"secrets", "configmaps"}
	for _, k := range kinds {
		if !k.AddOn {
			resources = append(resources, k.Name)
		}
	}
	whole.Version = ""
	for _, format := range []string{"json", "yaml"} {
		requireSame(t, format, whole, snapshotOf(t, r.kubectl(t, "get", "-A", "--show-managed-fields", "-o", format, strings.Join(resources, ","))))
	}
}

func (r rig) testExpiredToken(t *testing.T) {
	var expired atomic.Bool
	config := rest.CopyConfig(r.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (response *http.Response, err error) {
			if request.Method != http.MethodGet {
				t.Errorf("sent %s %s", request.Method, request.URL)
			}
			if request.URL.Path != "/api/v1/nodes" || request.URL.Query().Get("continue") == "" {
				return next.RoundTrip(request)
			}
			// Hold the second page back until its token has expired, and meanwhile remove a node of the first.
			if err := r.Client.CoreV1().Nodes().Delete(t.Context(), "node-0", metav1.DeleteOptions{}); err != nil {
				return nil, err
			}
			return response, kubetest.Eventually(t.Context(), func(context.Context) error {
				if response, err = next.RoundTrip(request); err != nil { //nolint:bodyclose // the client closes the last one
					return err
				}
				if expired.Store(response.StatusCode == http.StatusGone); !expired.Load() {
					return fmt.Errorf("the token still works (%w)", response.Body.Close())
				}
				return nil
			})
		})
	})
	got := r.read(t, Live{Config: config, PageSize: 4})
	if !expired.Load() {
		t.Error("no token expired")
	}
	requireSame(t, "after expiry", r.read(t, Live{}), got)
}

func (r rig) testPermissions(t *testing.T) {
	r.kubectl(t, "apply", "-k", "../../deploy/reader")
	r.grant(t, "reader", "berth-reader")
	requireSame(t, "as berth-reader", r.read(t, Live{}), r.read(t, Live{Config: r.as("reader"), Metrics: true}))

	r.kubectl(t, "create", "clusterrole", "minimal", "--verb", "list", "--resource", "nodes,pods")
	r.grant(t, "minimal", "minimal")
	partial := r.read(t, Live{Config: r.as("minimal")})
	gaps := fmt.Sprint(snapshotOf(t, written(t, partial, WriteJSON)).Gaps)
	if !strings.Contains(gaps, "no permission to list poddisruptionbudgets.policy across the cluster: drains") || strings.Contains(gaps, "karpenter") {
		t.Errorf("the gaps are:\n%s", gaps)
	}

	if _, err := ReadLive(t.Context(), Live{Config: r.as("nobody")}); err == nil || !strings.Contains(err.Error(), "no answer is possible") {
		t.Errorf("with no permissions: %v", err)
	}
}

// Each step is applied for real, and the prediction made beforehand must hold.
func (r rig) testChangedTemplates(t *testing.T) {
	original, err := os.ReadFile("testdata/workloads.yaml")
	kubetest.Must(t, err)
	text, path := string(original), t.TempDir()+"/workloads.yaml"
	workloads := func() map[string]runtime.Object {
		found := map[string]runtime.Object{}
		for _, object := range snapshotOf(t, written(t, r.read(t, Live{}), WriteYAML)).All() {
			if template, _ := admission.Template(object); template != nil {
				admission.Default(object)
				found[object.(metav1.Object).GetName()] = object
			}
		}
		return found
	}
	for _, step := range []struct {
		name     string
		first    []string // a kubectl command
		old, new string
		changes  int
	}{
		{name: "the same again"},
		{name: "defaults spelled out", old: "image: web:1", new: "image: web:1\n          terminationMessagePolicy: File\n          imagePullPolicy: IfNotPresent"},
		{name: "an environment value", old: "PASSWORD, value: hunter2", new: "PASSWORD, value: hunter3", changes: 2},
		{name: "an argument", old: "args: [hunter2]", new: "args: [hunter3]", changes: 1},
		{name: "an annotation", old: "config: hunter2", new: "config: hunter3", changes: 1},
		{name: "a probe removed", old: "livenessProbe:", new: "#", changes: 1},
		{name: "a selector removed", old: "nodeSelector:\n ", new: "#", changes: 1},
		{name: "after a restart", first: []string{"rollout", "restart", "deployment/web"}},
		{name: "after an addition by hand", first: []string{"set", "env", "deployment/web", "DEBUG=1"}},
		{name: "an image, after that", old: "web:1", new: "web:2", changes: 1},
		{name: "after an edit by hand", first: []string{"set", "env", "statefulset/db", "PASSWORD=x"}, changes: 1},
	} {
		if step.first != nil {
			r.kubectl(t, step.first...)
		}
		text = strings.ReplaceAll(text, step.old, step.new)
		before := workloads()
		kubetest.Must(t, os.WriteFile(path, []byte(strings.Split(text, "apiVersion: v1\n")[0]), 0o666))
		r.kubectl(t, "apply", "-f", path)
		after, changes := workloads(), 0

		for _, m := range manifestsOf(t, text)[:3] {
			name := m.Object.(metav1.Object).GetName()
			modified, err := m.JSONFor(before[name])
			kubetest.Must(t, err)
			merged, err := delivery.Merge(before[name], modified, false)
			kubetest.Must(t, err)
			kubetest.Must(t, m.Refusal(admission.Validate(merged)))
			was, _ := admission.Template(before[name])
			is, _ := admission.Template(after[name])
			expected, _ := admission.Template(merged)
			predicted, actual := !equality.Semantic.DeepEqual(was, expected), !equality.Semantic.DeepEqual(was, is)
			if actual {
				changes++
			}
			if predicted != actual || actual && after[name].(metav1.Object).GetGeneration() == before[name].(metav1.Object).GetGeneration() {
				t.Errorf("%s: %s: predicted a change: %v; saw one: %v", step.name, name, predicted, actual)
			}
		}
		if changes != step.changes {
			t.Errorf("%s: %d templates changed, want %d", step.name, changes, step.changes)
		}
	}
}
