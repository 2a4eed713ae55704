package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// Live says which cluster to read. Only Config is required.
type Live struct {
	Config   *rest.Config
	PageSize int                          // objects a request; 0 for all at once
	Metrics  bool                         // add NodeMetrics, if the metrics API answers
	Adapters []*unstructured.Unstructured // of custom kinds to read besides the built-in ones
	Progress func(done, total int)
}

// parallelLists stays within the seats that the API server's fairness rules give one user.
const parallelLists = 6

// ReadLive reads a running cluster, with GET requests only. It fails if it cannot
// list nodes or pods. Any other kind that it may not list becomes a gap.
func ReadLive(ctx context.Context, live Live) (*object.Snapshot, error) {
	l, err := newLister(live)
	if err != nil {
		return nil, err
	}

	// One request first, so that a login prompt or a dead address is met only once.
	version, err := l.serverVersion(ctx)
	if err != nil {
		return nil, err
	}

	listed := make([][]entry, len(kinds)+1)
	group, ctx := errgroup.WithContext(klog.NewContext(ctx, klog.Logger{})) // the client would log the requests that a failure cancels
	group.SetLimit(parallelLists)
	for i, k := range slices.Backward(kinds) { // pods take longest, so they go first
		if k.Resource != api.NodeMetrics || live.Metrics {
			group.Go(func() (err error) {
				listed[i], err = l.listOrGap(ctx, k)
				return err
			})
		}
	}
	group.Go(func() (err error) {
		listed[len(kinds)], err = l.readRest(ctx, version)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return assemble(listed...), nil
}

func newLister(live Live) (*lister, error) {
	config := rest.CopyConfig(live.Config)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion() // for the server's errors
	config.AcceptContentTypes = "application/json"
	config.QPS = -1 // parallelLists is the limit
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	return &lister{Live: live, client: client, pipeline: newSnapshotPipeline(Files{}), counts: map[*kind]count{}}, err
}

type lister struct {
	Live
	namespace string // "" for all
	client    *rest.RESTClient
	pipeline  *pipeline[entry]

	mu     sync.Mutex
	counts map[*kind]count
}

// A count is how far a list has come, and the resourceVersion that it is of.
type count struct {
	done, remaining int
	version         string
}

// serverVersion returns "" if the server will not say.
func (l *lister) serverVersion(ctx context.Context) (string, error) {
	version, err := l.client.Get().AbsPath("/version").Do(ctx).Raw()
	if err != nil && !apierrors.IsForbidden(err) {
		return "", fmt.Errorf("cannot read the cluster at %s: %w", l.Config.Host, err)
	}
	return string(rawjson.Text(rawjson.Get(version, "gitVersion"))), nil
}

// readRest reads what is not in the table of kinds: the facts about the cluster, which come first, and custom kinds.
func (l *lister) readRest(ctx context.Context, version string) ([]entry, error) {
	info, err := l.autoscaler(ctx)
	if err != nil {
		return nil, err
	}
	info.ServerVersion = version
	custom, err := l.listCustom(ctx)
	if err != nil {
		return nil, err
	}
	rest, err := reduceCustom([][]entry{{info.entry()}, custom}, l.Adapters, "default")
	return slices.Concat(rest...), err
}

func (l *lister) listOrGap(ctx context.Context, k *kind) ([]entry, error) {
	entries, err := l.list(ctx, k, l.PageSize)
	if apierrors.IsResourceExpired(err) {
		// The server has forgotten the moment that the pages belong to. Pages of
		// two moments could miss a pod, and a single response cannot expire.
		entries, err = l.list(ctx, k, 0)
	}
	resource := k.String()
	var gap string
	switch {
	case err == nil:
		return entries, nil
	case apierrors.IsForbidden(err) && k.Without == "":
		return nil, fmt.Errorf("no permission to list %s across the cluster, and %w: %w\n"+
			"help: ask for the berth-reader ClusterRole (deploy/reader), or for a file from 'berth snapshot' to give to --snapshot", resource, ErrConfined, err)
	case apierrors.IsForbidden(err) && k.AddOn && !l.serves(ctx, k), apierrors.IsNotFound(err) && k.AddOn:
		return nil, nil
	case apierrors.IsForbidden(err):
		gap = fmt.Sprintf("no permission to list %s across the cluster: %s", resource, k.Without)
	case apierrors.IsNotFound(err) && k.Without != "", k.Resource == api.NodeMetrics:
		gap = fmt.Sprintf("the cluster does not serve %s %s: %s", k.APIVersion, k.Name, k.Without)
	default:
		return nil, fmt.Errorf("cannot list %s: %w", resource, err)
	}
	return []entry{(&snapshotInfo{Unlisted: []object.Gap{{Resource: resource, Text: gap}}}).entry()}, nil
}

// serves asks discovery, since the server forbids a list before it looks for the kind.
func (l *lister) serves(ctx context.Context, k *kind) bool {
	return !apierrors.IsNotFound(l.client.Get().AbsPath(k.Path()).Do(ctx).Error())
}

func (l *lister) list(ctx context.Context, k *kind, pageSize int) ([]entry, error) {
	var entries []entry
	for token := ""; ; {
		request := l.client.Get().AbsPath(k.Path()).NamespaceIfScoped(l.namespace, l.namespace != "").Resource(k.Name)
		if pageSize > 0 {
			request.Param("limit", strconv.Itoa(pageSize)).Param("continue", token)
		}
		body, err := request.Stream(ctx)
		if err != nil {
			return nil, err
		}
		page, err := l.pipeline.read(body, "the server's list of "+k.Name)
		if err := errors.Join(err, body.Close(), joinFaults(page.faults)); err != nil {
			return nil, err
		}
		entries = append(entries, slices.Concat(page.values...)...)
		if len(page.lists) == 0 {
			l.report(k, count{done: len(entries)})
			return entries, nil // its items were null
		}

		envelope := page.lists[0].envelope
		remaining, _ := strconv.Atoi(string(rawjson.Get(envelope, "metadata", "remainingItemCount"))) // absent from the last page
		l.report(k, count{len(entries), remaining, string(rawjson.Text(rawjson.Get(envelope, "metadata", "resourceVersion")))})
		if token = string(rawjson.Text(rawjson.Get(envelope, "metadata", "continue"))); token == "" {
			return entries, nil
		}
	}
}

func (l *lister) report(k *kind, latest count) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts[k] = latest; l.Progress == nil {
		return
	}
	done, total := 0, 0
	for _, c := range l.counts {
		done, total = done+c.done, total+c.done+c.remaining
	}
	l.Progress(done, total)
}

// autoscaler reads cluster-autoscaler's status record, if there is one.
func (l *lister) autoscaler(ctx context.Context) (*snapshotInfo, error) {
	configMap, err := l.client.Get().AbsPath("/api/v1/namespaces/kube-system/configmaps", autoscalerStatus).Do(ctx).Raw()
	info := &snapshotInfo{}
	switch {
	case err == nil:
		info = readAutoscalerStatus(configMap)
	case apierrors.IsForbidden(err):
		resource := api.AutoscalerStatus.String()
		info.Unlisted = []object.Gap{{Resource: resource, Text: "no permission to get " + resource + " in kube-system: a cluster-autoscaler that the provider runs goes unseen"}}
	case !apierrors.IsNotFound(err):
		return info, fmt.Errorf("cannot look for cluster-autoscaler: %w", err)
	}
	return info, nil
}
