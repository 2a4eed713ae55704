// Package kubetest runs a real Kubernetes control plane on loopback, for tests and benchmarks.
//
// A [Cluster] starts as etcd and the API server alone. The caller adds what it needs: the real
// scheduler and controller manager, and stand-ins for kubelets and a volume provisioner.
// Everything that is started through a Cluster ends with it.
package kubetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/berth-scheduler/berth/internal/release"
)

// A Cluster is a running control plane. Its clients are cluster-admin and have no rate limit.
type Cluster struct {
	Dir        string // holds its data and logs
	Bin        string // the folder of the Kubernetes binaries
	Kubeconfig string // a path
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface

	// CertFile and KeyFile are the self-signed pair, for 127.0.0.1, that the components serve with.
	// A test's own server, such as a webhook, may use them too.
	CertFile, KeyFile string

	mapper      *restmapper.DeferredDiscoveryRESTMapper
	etcdURL     string
	builtIn     sets.Set[string] // etcd's keys when the cluster was new
	serverArgs  []string
	server      *Process
	controllers *Component // the latest, if any

	mu    sync.Mutex
	stops []func()
}

// New starts a cluster that lasts as long as the test. See [RequireBinaries] for when it skips.
func New(t testing.TB, apiServerArgs ...string) *Cluster {
	t.Helper()
	RequireBinaries(t)
	c, err := Start(t.Context(), t.TempDir(), apiServerArgs...)
	Must(t, err)
	t.Cleanup(c.Stop)
	return c
}

// Start starts a cluster that keeps its files in dir. The caller must Stop it.
func Start(ctx context.Context, dir string, apiServerArgs ...string) (*Cluster, error) {
	bin, err := Binaries()
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Dir: dir, Bin: bin, Kubeconfig: filepath.Join(dir, "kubeconfig"),
		CertFile: filepath.Join(dir, "serving.crt"), KeyFile: filepath.Join(dir, "serving.key"),
	}
	if err := c.start(ctx, apiServerArgs); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, extraArgs []string) error {
	ports, err := FreePorts(3)
	if err != nil {
		return err
	}
	c.etcdURL = fmt.Sprint("http://127.0.0.1:", ports[0])
	etcd, err := c.StartProcess(filepath.Join(c.Bin, "etcd"),
		"--data-dir", filepath.Join(c.Dir, "etcd"), "--unsafe-no-fsync", "--quota-backend-bytes", "8589934592",
		"--listen-client-urls", c.etcdURL, "--advertise-client-urls", c.etcdURL,
		"--listen-peer-urls", fmt.Sprint("http://127.0.0.1:", ports[1]))
	if err != nil {
		return err
	}
	if err := etcd.WaitReady(ctx, func(ctx context.Context) error { _, err := c.storedKeys(ctx); return err }); err != nil {
		return err
	}

	token := rand.Text()
	tokenFile, signingKeyFile := filepath.Join(c.Dir, "tokens.csv"), filepath.Join(c.Dir, "signing.key")
	certificate, key, certErr := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(certErr, keyErr,
		os.WriteFile(c.CertFile, certificate, 0o600),
		os.WriteFile(c.KeyFile, key, 0o600),
		os.WriteFile(signingKeyFile, signingKey, 0o600),
		os.WriteFile(tokenFile, []byte(token+",admin,admin,system:masters\n"), 0o600),
	); err != nil {
		return err
	}
	if err := c.connect(fmt.Sprint("https://127.0.0.1:", ports[2]), token); err != nil {
		return err
	}

	c.serverArgs = slices.Concat(c.servingArgs(ports[2]), []string{
		"--etcd-servers", c.etcdURL, "--advertise-address", "127.0.0.1",
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/16",
		"--token-auth-file", tokenFile, "--authorization-mode", "RBAC", "--allow-privileged",
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", signingKeyFile, "--service-account-signing-key-file", signingKeyFile,
		// Without controllers nothing would create service accounts, or clear the taint that new nodes get.
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition",
	}, extraArgs)
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	keys, err := c.storedKeys(ctx)
	c.builtIn = sets.New(keys...)
	return err
}

func (c *Cluster) servingArgs(port int) []string {
	return []string{
		"--bind-address", "127.0.0.1", "--secure-port", fmt.Sprint(port),
		"--tls-cert-file", c.CertFile, "--tls-private-key-file", c.KeyFile,
	}
}

func (c *Cluster) connect(host, token string) (err error) {
	c.Config = &rest.Config{
		Host: host, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAFile: c.CertFile},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	binary := rest.CopyConfig(c.Config)
	binary.ContentType = runtime.ContentTypeProtobuf
	if c.Client, err = kubernetes.NewForConfig(binary); err != nil {
		return err
	}
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.Client.Discovery()))
	return c.WriteKubeconfig(c.Kubeconfig, host, token)
}

// WriteKubeconfig writes a kubeconfig for another identity, such as a service account's token, or
// for another address, such as a proxy that serves with CertFile. Config holds the cluster's own.
func (c *Cluster) WriteKubeconfig(path, host, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "local",
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: host, CertificateAuthority: c.CertFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"local": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "local"}},
	}, path)
}

// Release is the one that the API server runs, with its default gates.
func (c *Cluster) Release(t testing.TB) release.Release {
	t.Helper()
	version, err := c.Client.Discovery().ServerVersion()
	Must(t, err)
	r, known := release.Nearest(version.GitVersion)
	if !known {
		t.Fatalf("berth does not know Kubernetes %s", version.GitVersion)
	}
	return r
}

// StopAPIServer kills the API server. What it stored stays in etcd.
func (c *Cluster) StopAPIServer() { c.server.Stop() }

// StartAPIServer starts a stopped API server again, at the same address, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	if c.server, err = c.StartProcess(filepath.Join(c.Bin, "kube-apiserver"), c.serverArgs...); err != nil {
		return err
	}
	return c.server.WaitReady(ctx, func(ctx context.Context) error {
		// The server creates these two in the background, last of its own objects.
		_, namespaceErr := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		_, serviceErr := c.Client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		return errors.Join(c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(), namespaceErr, serviceErr)
	})
}

// Stop ends everything that was started through the cluster, newest first.
func (c *Cluster) Stop() {
	c.mu.Lock()
	stops := c.stops
	c.stops = nil
	c.mu.Unlock()
	for _, stop := range slices.Backward(stops) {
		stop()
	}
}

func (c *Cluster) onStop(stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stops = append(c.stops, stop)
}

// Kubectl runs the real kubectl and returns its standard output. An error includes its standard error.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(c.Bin, "kubectl"), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}
