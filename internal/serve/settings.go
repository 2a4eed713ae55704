package serve

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	baseconfig "k8s.io/component-base/config/v1alpha1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
)

// Options are what an operator can set. A zero value means the default.
type Options struct {
	// Config is kube-scheduler's configuration, and means what it does there: without
	// profiles it stands for default-scheduler. See SecondScheduler.
	Config *configv1.KubeSchedulerConfiguration
	// Gates are those of the cluster that are not at their defaults.
	Gates release.Gates
	// Master overrides the kubeconfig's server.
	Master string
	// MaxParked is how long a pod that fits nowhere waits, at most, before it is decided again.
	MaxParked time.Duration
	HTTPS     HTTPSOptions
}

// SecondScheduler returns the configuration that serves only pods with schedulerName berth.
func SecondScheduler() *configv1.KubeSchedulerConfiguration {
	return &configv1.KubeSchedulerConfiguration{Profiles: []configv1.KubeSchedulerProfile{{SchedulerName: new(profile.SchedulerName)}}}
}

// Defaults that the command line shows.
const (
	// DefaultQPS is above what an API server can bind, whose own flow control is the better brake.
	DefaultQPS           = 5000
	DefaultBurst         = 5000
	DefaultLeaseDuration = 15 * time.Second
	DefaultRenewDeadline = 10 * time.Second
	DefaultRetryPeriod   = 2 * time.Second
	DefaultMaxParked     = 5 * time.Minute
)

// settings are Options, defaulted and checked.
type settings struct {
	source                     *configv1.KubeSchedulerConfiguration
	gates                      release.Gates
	engine                     *profile.Config
	profiles                   map[string]*profile.Profile
	qps                        float32
	burst                      int
	initialBackoff, maxBackoff time.Duration
	maxParked                  time.Duration
	election                   baseconfig.LeaderElectionConfiguration
	hostname                   string
}

func newSettings(options Options) (*settings, error) {
	config := options.Config
	s := &settings{
		source:         config,
		gates:          options.Gates,
		profiles:       map[string]*profile.Profile{},
		qps:            cmp.Or(config.ClientConnection.QPS, DefaultQPS),
		burst:          cmp.Or(int(config.ClientConnection.Burst), DefaultBurst),
		initialBackoff: time.Duration(ptr.Deref(config.PodInitialBackoffSeconds, 1)) * time.Second,
		maxBackoff:     time.Duration(ptr.Deref(config.PodMaxBackoffSeconds, 10)) * time.Second,
		maxParked:      cmp.Or(options.MaxParked, DefaultMaxParked),
		election:       config.LeaderElection,
	}
	var err error
	if s.hostname, err = os.Hostname(); err != nil {
		return nil, err
	}

	profiles := config.Profiles
	if len(profiles) == 0 {
		profiles = []configv1.KubeSchedulerProfile{{}}
	}
	leaseName := ""
	for _, p := range profiles {
		name := ptr.Deref(p.SchedulerName, v1.DefaultSchedulerName)
		s.profiles[name] = nil
		if leaseName == "" || name < leaseName {
			leaseName = name
		}
	}
	if s, err = s.inAnyRelease(); err != nil {
		return nil, err
	}
	if s.profiles[v1.DefaultSchedulerName] != nil {
		leaseName = configv1.SchedulerDefaultLockObjectName
	}

	e := &s.election
	e.LeaderElect = cmp.Or(e.LeaderElect, new(true))
	e.ResourceName = cmp.Or(e.ResourceName, leaseName)
	e.ResourceNamespace = cmp.Or(e.ResourceNamespace, metav1.NamespaceSystem)
	e.ResourceLock = cmp.Or(e.ResourceLock, resourcelock.LeasesResourceLock)
	e.LeaseDuration.Duration = cmp.Or(e.LeaseDuration.Duration, DefaultLeaseDuration)
	e.RenewDeadline.Duration = cmp.Or(e.RenewDeadline.Duration, DefaultRenewDeadline)
	e.RetryPeriod.Duration = cmp.Or(e.RetryPeriod.Duration, DefaultRetryPeriod)
	return s, s.validate()
}

func (s *settings) validate() error {
	switch {
	case s.burst < 0:
		return errors.New("clientConnection.burst must not be negative")
	case s.initialBackoff <= 0:
		return errors.New("podInitialBackoffSeconds must be greater than 0")
	case s.maxBackoff < s.initialBackoff:
		return errors.New("podMaxBackoffSeconds must be at least podInitialBackoffSeconds")
	case s.maxParked < 0:
		return errors.New("the time that a pod may stay unschedulable must not be negative")
	case !*s.election.LeaderElect:
	case s.election.ResourceLock != resourcelock.LeasesResourceLock:
		return fmt.Errorf("leaderElection.resourceLock is %q; only %q is supported", s.election.ResourceLock, resourcelock.LeasesResourceLock)
	case len(validation.IsDNS1123Subdomain(s.election.ResourceName)) > 0:
		return fmt.Errorf("%q cannot name a Lease; set leaderElection.resourceName", s.election.ResourceName)
	}
	return nil
}
