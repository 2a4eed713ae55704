package cli

import (
	"context"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/serve"
)

func newServeCommand() *cobra.Command {
	var (
		options    serve.Options
		configFile string
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Schedule a cluster, beside kube-scheduler or in its place",
		Long: `Run as a scheduler. This is the only command that writes to a cluster.

Without --config, berth is a second scheduler: it takes only pods with
"schedulerName: berth" and holds a Lease of that name. With a configuration that
has a default-scheduler profile, or no profiles, it takes kube-scheduler's pods
and its Lease. A flag that is given overrides the configuration.`,
		Example: `  berth serve --kubeconfig ~/.kube/config
  berth serve --config /etc/kubernetes/scheduler-config.yaml`,
		Args: atMost(0),
	}
	flags := cmd.Flags()
	flags.StringVar(&configFile, "config", "", "a KubeSchedulerConfiguration `FILE`")
	flags.StringVar(&options.Master, "master", "", "the API server's `URL`, overriding the kubeconfig's")
	flags.DurationVar(&options.MaxParked, "pod-max-in-unschedulable-pods-duration", serve.DefaultMaxParked, "the longest `DURATION` that a pod which fits nowhere waits to be tried again")
	logging := addLoggingFlags(cmd, "log `LEVEL`: 2 adds writes that were turned away, 3 adds each decision")
	addGatesFlag(flags, &options.Gates)
	addHTTPSFlags(flags, &options.HTTPS)
	override := addConfigFlags(flags)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Config = serve.SecondScheduler(); !cmd.HasParent() { // it was run as kube-scheduler
			options.Config = &configv1.KubeSchedulerConfiguration{}
		}
		if configFile != "" {
			if options.Config, err = berth.ReadSchedulerConfig(configFile); err != nil {
				return err
			}
		}
		override(options.Config)
		return logging.run(cmd, func(ctx context.Context) error { return serve.Run(ctx, options) })
	}
	return cmd
}

func addHTTPSFlags(flags *pflag.FlagSet, o *serve.HTTPSOptions) {
	flags.IPVar(&o.BindAddress, "bind-address", net.IPv4zero, "the `ADDRESS` on which to serve probes and metrics")
	flags.IntVar(&o.Port, "secure-port", 10259, "the HTTPS `PORT`; 0 for none")
	flags.BoolVar(&o.SharePort, "permit-port-sharing", false, "let other processes listen on the same port")
	flags.StringVar(&o.CertDir, "cert-dir", "", "the `DIR` whose kube-scheduler.crt and .key, if there, stand in for --tls-cert-file and its key")
	flags.StringVar(&o.CertFile, "tls-cert-file", "", "the serving certificate's `FILE`; self-signed if not given")
	flags.StringVar(&o.KeyFile, "tls-private-key-file", "", "the `FILE` with the key of --tls-cert-file")
	flags.Var(cliflag.NewNamedCertKeyArray(&o.SNICerts), "tls-sni-cert-key", "a certificate for certain host names, as `CERT,KEY[:NAMES]` (repeatable)")
	flags.StringVar(&o.MinVersion, "tls-min-version", "", "the oldest TLS `VERSION`, such as VersionTLS13 (default VersionTLS12)")
	flags.StringSliceVar(&o.CipherSuites, "tls-cipher-suites", nil, "cipher suites for TLS 1.2, by their IANA `NAMES`")
	flags.StringVar(&o.ClientCAFile, "client-ca-file", "", "the `FILE` of authorities for client certificates (default: the API server's)")
	flags.StringVar(&o.AuthenticationKubeconfig, "authentication-kubeconfig", "", "the kubeconfig `FILE` for TokenReviews (default: the scheduler's own)")
	flags.BoolVar(&o.SkipLookup, "authentication-skip-lookup", false, "do not ask the API server for its authorities for client certificates")
	flags.Bool("authentication-tolerate-lookup-failure", true, "has no effect: a caller is refused whenever that lookup fails")
	flags.StringVar(&o.AuthorizationKubeconfig, "authorization-kubeconfig", "", "the kubeconfig `FILE` for SubjectAccessReviews (default: the scheduler's own)")
	flags.StringSliceVar(&o.AlwaysAllowPaths, "authorization-always-allow-paths", []string{"/healthz", "/readyz", "/livez"}, "`PATHS` that anyone may read")
}

// addConfigFlags adds the flags that stand for fields of the configuration. The function that it returns copies in those that were given.
func addConfigFlags(flags *pflag.FlagSet) (override func(*configv1.KubeSchedulerConfiguration)) {
	kubeconfig := flags.String("kubeconfig", "", "the kubeconfig `FILE` (default: the pod's service account)")
	qps := flags.Float32("kube-api-qps", serve.DefaultQPS, "`N` writes a second, and as many events; negative for no limit")
	burst := flags.Int32("kube-api-burst", serve.DefaultBurst, "`N` writes may be sent ahead of --kube-api-qps")
	profiling := flags.Bool("profiling", true, "serve /debug/pprof to authorized callers")
	elect := flags.Bool("leader-elect", true, "schedule only while holding the Lease")
	leaseDuration := flags.Duration("leader-elect-lease-duration", serve.DefaultLeaseDuration, "the `DURATION` that a standby waits for a silent leader")
	renewDeadline := flags.Duration("leader-elect-renew-deadline", serve.DefaultRenewDeadline, "the `DURATION` that a leader tries to renew before it stops")
	retryPeriod := flags.Duration("leader-elect-retry-period", serve.DefaultRetryPeriod, "the `DURATION` between tries to take or renew the Lease")
	lock := flags.String("leader-elect-resource-lock", "leases", "the `KIND` of lock; only leases")
	name := flags.String("leader-elect-resource-name", "", "the Lease's `NAME` (default: kube-scheduler when replacing it, else the profile's name)")
	namespace := flags.String("leader-elect-resource-namespace", "kube-system", "the Lease's `NAMESPACE`")

	return func(c *configv1.KubeSchedulerConfiguration) {
		client, election := &c.ClientConnection, &c.LeaderElection
		setIfGiven(flags, "kubeconfig", &client.Kubeconfig, *kubeconfig)
		setIfGiven(flags, "kube-api-qps", &client.QPS, *qps)
		setIfGiven(flags, "kube-api-burst", &client.Burst, *burst)
		setIfGiven(flags, "profiling", &c.EnableProfiling, profiling)
		setIfGiven(flags, "leader-elect", &election.LeaderElect, elect)
		setIfGiven(flags, "leader-elect-lease-duration", &election.LeaseDuration.Duration, *leaseDuration)
		setIfGiven(flags, "leader-elect-renew-deadline", &election.RenewDeadline.Duration, *renewDeadline)
		setIfGiven(flags, "leader-elect-retry-period", &election.RetryPeriod.Duration, *retryPeriod)
		setIfGiven(flags, "leader-elect-resource-lock", &election.ResourceLock, *lock)
		setIfGiven(flags, "leader-elect-resource-name", &election.ResourceName, *name)
		setIfGiven(flags, "leader-elect-resource-namespace", &election.ResourceNamespace, *namespace)
	}
}

func setIfGiven[T any](flags *pflag.FlagSet, name string, field *T, value T) {
	if flags.Changed(name) {
		*field = value
	}
}
