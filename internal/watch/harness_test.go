package watch_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

var must = kubetest.Must

// A world is a real control plane, with deploy/watch applied and the built binary running as its service account.
type world struct {
	*kubetest.Cluster
	t       testing.TB
	berth   *kubetest.Process
	address string
}

func newWorld(t testing.TB, documents string, flags ...string) *world {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	kubetest.Berth(t) // before a control plane competes with the build
	w := &world{Cluster: kubetest.New(t), t: t}
	w.kubectl("apply", "--warnings-as-errors", "-k", fixture.Path(t, "deploy", "watch"))
	w.kubectl("-n", "berth", "scale", "deployment/berth-watch", "--replicas=0")
	w.load(documents)

	must(t, w.WriteKubeconfig(filepath.Join(w.Dir, "reader"), w.Config.Host, strings.TrimSpace(w.kubectl("-n", "berth", "create", "token", "berth-watch"))))
	w.start(flags...)
	return w
}

func (w *world) start(flags ...string) {
	t := w.t
	ports, err := kubetest.FreePorts(1)
	must(t, err)
	w.address = fmt.Sprint("127.0.0.1:", ports[0])
	w.berth, err = w.StartProcess(kubetest.Berth(t), append([]string{"watch", "--kubeconfig", filepath.Join(w.Dir, "reader"), "--listen", w.address}, flags...)...)
	must(t, err)
	w.await("berth_watch_stale", 0)
}

func (w *world) kubectl(args ...string) string {
	w.t.Helper()
	out, err := w.Kubectl(w.t.Context(), args...)
	must(w.t, err)
	return out
}

func (w *world) load(documents string) {
	w.t.Helper()
	must(w.t, w.Load(w.t.Context(), fixture.Parse(w.t, documents)...))
}

func (w *world) get(path string) (status int, body string) {
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, "http://"+w.address+path, nil)
	must(w.t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// metric sums the series that start with a prefix, and is -1 if there is none.
func (w *world) metric(prefix string) float64 {
	_, text := w.get("/metrics")
	sum := -1.0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			must(w.t, err)
			sum = max(sum, 0) + value
		}
	}
	return sum
}

func (w *world) await(prefix string, want float64) {
	w.t.Helper()
	w.until(fmt.Sprint(prefix, " is ", want), func() bool { return w.metric(prefix) == want })
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	err := w.berth.WaitReady(w.t.Context(), func(context.Context) error {
		if !holds() {
			return fmt.Errorf("it is not so that %s", what)
		}
		return nil
	})
	if err != nil {
		w.t.Fatalf("%v\n%s", err, w.answers())
	}
}

func (w *world) answers() (own string) {
	_, text := w.get("/metrics")
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "berth_") {
			own += line
		}
	}
	return own
}

func (w *world) log() string {
	text, err := os.ReadFile(w.berth.Log)
	must(w.t, err)
	return string(text)
}

func node(name, zone string, cpu int) string {
	return fixture.Node{Name: name, Zone: zone, CPU: cpu}.String()
}

func pod(name, app string, millicores int, spec string) string {
	return fixture.Document(fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {app: %s}}
spec: {containers: [{name: main, image: main, env: [{name: KEY, value: hunter2}], resources: {requests: {cpu: %dm}}}], %s}`, name, app, millicores, spec))
}
