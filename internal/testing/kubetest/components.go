package kubetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// A Component is a running scheduler or kube-controller-manager.
type Component struct {
	*Process
	client rest.Interface
}

// Get returns what the component serves at a path.
func (c *Component) Get(ctx context.Context, path string) ([]byte, error) {
	return c.client.Get().AbsPath(path).DoRaw(ctx)
}

// Metrics returns the component's metrics in Prometheus's text format.
func (c *Component) Metrics(ctx context.Context) (string, error) {
	text, err := c.Get(ctx, "/metrics")
	return string(text), err
}

func (c *Cluster) startComponent(ctx context.Context, program, probe string, args []string) (*Component, error) {
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host: fmt.Sprint("https://127.0.0.1:", ports[0]), TLSClientConfig: c.Config.TLSClientConfig, QPS: -1,
	})
	if err != nil {
		return nil, err
	}
	process, err := c.StartProcess(program, slices.Concat(args, c.servingArgs(ports[0]),
		[]string{"--authorization-always-allow-paths", "/healthz,/readyz,/metrics"})...)
	if err != nil {
		return nil, err
	}
	component := &Component{process, client.Discovery().RESTClient()}
	return component, component.waitServing(ctx, probe)
}

func (c *Component) waitServing(ctx context.Context, path string) error {
	return c.WaitReady(ctx, func(ctx context.Context) error { _, err := c.Get(ctx, path); return err })
}

// StartScheduler starts the real kube-scheduler and waits until it has read the cluster. config may be nil.
// Unless config says otherwise, the scheduler elects no leader and its client has no rate limit.
func (c *Cluster) StartScheduler(ctx context.Context, config *configv1.KubeSchedulerConfiguration, args ...string) (*Component, error) {
	return c.StartSchedulerProgram(ctx, config, filepath.Join(c.Bin, "kube-scheduler"), args...)
}

// StartSchedulerProgram is StartScheduler for any program that takes kube-scheduler's flags after args.
func (c *Cluster) StartSchedulerProgram(ctx context.Context, config *configv1.KubeSchedulerConfiguration, program string, args ...string) (*Component, error) {
	path, err := c.WriteSchedulerConfig(config)
	if err != nil {
		return nil, err
	}
	return c.startComponent(ctx, program, "/readyz", append(slices.Clone(args), "--config", path))
}

// WriteSchedulerConfig writes the file that StartScheduler would use, and returns its path.
func (c *Cluster) WriteSchedulerConfig(config *configv1.KubeSchedulerConfiguration) (string, error) {
	full := new(configv1.KubeSchedulerConfiguration)
	if config != nil {
		full = config.DeepCopy()
	}
	full.TypeMeta = metav1.TypeMeta{APIVersion: configv1.SchemeGroupVersion.String(), Kind: "KubeSchedulerConfiguration"}
	if full.ClientConnection.Kubeconfig == "" {
		full.ClientConnection.Kubeconfig = c.Kubeconfig
	}
	if full.ClientConnection.QPS == 0 {
		full.ClientConnection.QPS = -1
	}
	if full.LeaderElection.LeaderElect == nil {
		full.LeaderElection.LeaderElect = new(false)
	}
	// The scheduler refuses the fields of later releases, even empty ones.
	text, err := json.Marshal(full, json.OmitZeroStructFields(true))
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(c.Dir, "scheduler-*.json")
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.Write(text)
	return file.Name(), err
}

// ControllerOptions chooses what kube-controller-manager does.
type ControllerOptions struct {
	// Controllers are names that --controllers takes. The default is those that turn workloads
	// into pods and claims, collect garbage, and keep budgets and quotas up to date.
	Controllers []string
	// NodeLifecycle adds the node lifecycle and taint eviction controllers, with timings that give a node
	// up after a few seconds and with no limit on evictions. It needs a kubelet with heartbeats.
	NodeLifecycle bool
	Args          []string
}

// StartControllers starts the real kube-controller-manager.
func (c *Cluster) StartControllers(ctx context.Context, options ControllerOptions) (*Component, error) {
	controllers := options.Controllers
	if controllers == nil {
		controllers = []string{
			"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job",
			"garbagecollector", "disruption", "resourcequota", "ephemeral-volume",
		}
	}
	args := []string{"--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--kube-api-qps=5000", "--kube-api-burst=5000"}
	if options.NodeLifecycle {
		controllers = append(slices.Clone(controllers), "nodelifecycle", "taint-eviction-controller")
		args = append(args, "--node-monitor-period=500ms", "--node-monitor-grace-period=6s", "--node-startup-grace-period=10s",
			"--node-eviction-rate=1000", "--secondary-node-eviction-rate=1000", "--large-cluster-size-threshold=0")
	}
	args = append(args, "--controllers", strings.Join(controllers, ","))
	component, err := c.startComponent(ctx, filepath.Join(c.Bin, "kube-controller-manager"), "/healthz", append(args, options.Args...))
	c.controllers = component
	return component, err
}
