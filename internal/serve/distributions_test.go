package serve_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func TestStartsWithEachDistributionsFlags(t *testing.T) {
	const k3s = "--kubeconfig=$KUBECONFIG --bind-address=127.0.0.1 --profiling=false --cert-dir=$CERTS"
	w := newWorld(t)
	dir := t.TempDir()
	program := filepath.Join(dir, "kube-scheduler")
	must(t, os.Symlink(kubetest.BerthWithRace(t), program))
	must(t, os.Symlink(w.CertFile, program+".crt"))
	must(t, os.Symlink(w.KeyFile, program+".key"))
	values := map[string]string{"KUBECONFIG": w.Kubeconfig, "CERTS": dir, "CERT": w.CertFile, "KEY": w.KeyFile, "CONFIG": w.file(
		"apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nclientConnection: {kubeconfig: " + w.Kubeconfig + "}\n")}
	w.load(newNode("a", "8"))

	for _, c := range []struct{ name, flags string }{
		{"kops", "--config=$CONFIG --leader-elect=true --authentication-skip-lookup=false --authentication-tolerate-lookup-failure=false " +
			"--tls-cert-file=$CERT --tls-private-key-file=$KEY --v=2"},
		{"talos", "--config=$CONFIG --bind-address=127.0.0.1 --leader-elect=true --profiling=false --authentication-tolerate-lookup-failure=false " +
			"--tls-min-version=VersionTLS13"},
		{"k3s", k3s + " --leader-elect=false"},
		{"rke2", k3s + " --permit-port-sharing=true"},
	} {
		ports, err := kubetest.FreePorts(1)
		must(t, err)
		start := func(more string) *daemon {
			// Whatever the distribution does, the test listens on loopback only, with a certificate that it trusts.
			flags := fmt.Sprint(c.flags, " --authentication-kubeconfig=$KUBECONFIG --authorization-kubeconfig=$KUBECONFIG",
				" --bind-address=127.0.0.1 --cert-dir=$CERTS --secure-port=", ports[0], more)
			process, err := w.StartProcess(program, strings.Fields(os.Expand(flags, func(name string) string { return values[name] }))...)
			must(t, err)
			t.Cleanup(process.Stop)
			return &daemon{process, w, ports[0]}
		}
		d := start("")
		must(t, d.WaitReady(w.ctx, func(context.Context) error { _, _, err := d.get("/healthz", ""); return err }))
		w.load(newPod(c.name, "1", scheduledBy(v1.DefaultSchedulerName)))
		w.bound(c.name)

		_, text, err := d.get("/metrics/slis", w.Config.BearerToken)
		must(t, err)
		for _, line := range []string{`kubernetes_healthcheck{name="ping",type="healthz"} 1`, `kubernetes_healthchecks_total{name="ping",status="success",type="healthz"} `} {
			if !strings.Contains(text, line) {
				t.Errorf("%s: /metrics/slis lacks %s:\n%s", c.name, line, text)
			}
		}
		if status, _, _ := d.get("/metrics/slis", ""); status != http.StatusUnauthorized {
			t.Errorf("%s: /metrics/slis answers an anonymous caller with %d", c.name, status)
		}
		if strings.Contains(c.flags, "port-sharing") {
			second := start(" --leader-elect=false")
			must(t, second.WaitReady(w.ctx, func(context.Context) error {
				if !strings.Contains(second.log(), `"Scheduling"`) {
					return fmt.Errorf("a second process has not started on the port")
				}
				return nil
			}))
			second.Stop()
		}
		must(t, d.Signal(os.Interrupt)) // so that it hands over the Lease
		must(t, d.exit())
	}
}
