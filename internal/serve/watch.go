package serve

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object/api"
)

type object interface {
	metav1.Object
	runtime.Object
}

const (
	pageSize    = 500
	pageTimeout = 2 * time.Minute
	// Each watch is asked to end after one to two times minWatch, and given up on watchGrace later.
	minWatch   = 5 * time.Minute
	watchGrace = 30 * time.Second
	// catchUp is how long a resumed watch must last to count as current. The protocol does not mark
	// the end of the missed changes, but the server sends them, or says they have expired, at once.
	catchUp = 500 * time.Millisecond
	// askAgain is the pause before another try at a resource that is forbidden or not served.
	askAgain = 10 * time.Second
)

// A feed keeps the scheduler up to date with one resource. An informer will not do: it may start
// from a stale list, holds a whole untrimmed list in memory, and does not say when it is cut off.
type feed struct {
	kind      *api.Resource
	scheduler *scheduler
	client    rest.Interface
	trimmer   trimmer
	version   string // of the last change seen; "" when a list is needed
}

func (f *feed) run(ctx context.Context) {
	log := klog.FromContext(ctx).WithValues("resource", f.kind.Name)
	patience := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 6}
	retry := patience
	for ctx.Err() == nil {
		start := time.Now()
		err := f.follow(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		if f.kind.AddOn && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err)) {
			f.doWithout(ctx, err)
			continue
		}
		f.setCurrent(false)
		log.Info("Scheduling is paused until the watch is back", "err", err)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			f.version = ""
		}
		if time.Since(start) > 10*time.Second {
			retry = patience
		}
		seconds, _ := apierrors.SuggestsClientDelay(err)
		select {
		case <-ctx.Done():
		case <-time.After(max(retry.Step(), time.Duration(seconds)*time.Second)):
		}
	}
}

func (f *feed) setCurrent(current bool) {
	f.scheduler.update(func() { f.scheduler.setCurrent(f.kind, current) })
}

// doWithout lets scheduling go on without a resource, and returns when it is time to ask for it again.
func (f *feed) doWithout(ctx context.Context, why error) {
	s := f.scheduler
	s.update(func() {
		if s.unreadable[f.kind] == nil {
			s.log.Info("Pods that need this resource will wait", "resource", f.kind.String(), "err", why)
		}
		s.unreadable[f.kind] = why
		s.setCurrent(f.kind, true)
	})
	f.version = ""
	select {
	case <-ctx.Done():
	case <-time.After(askAgain):
	}
}

// caughtUp expects the lock to be held.
func (f *feed) caughtUp() {
	s := f.scheduler
	if s.setCurrent(f.kind, true); s.unreadable[f.kind] != nil {
		delete(s.unreadable, f.kind)
		s.wakeFor(causeDevices, engine.DevicesChanged|engine.DeviceClassChanged, metav1.NamespaceAll)
	}
}

func (f *feed) request(options metav1.ListOptions) *rest.Request {
	if f.kind == api.Pods {
		options.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
	}
	// The client must not retry by itself, or the feed would pass for current while it waits.
	request := f.client.Get().AbsPath(f.kind.Path(), f.kind.Name).VersionedParams(&options, scheme.ParameterCodec).MaxRetries(0)
	if f.kind.Type == nil {
		request.SetHeader("Accept", runtime.ContentTypeJSON)
	}
	return request
}

// page decodes a list. A kind with no Go type comes as JSON.
func (f *feed) page(result rest.Result) (runtime.Object, error) {
	if f.kind.Type != nil {
		return result.Get()
	}
	body, _ := result.Raw() // Error has the server's own words
	if err := result.Error(); err != nil {
		return nil, err
	}
	return runtime.Decode(unstructured.UnstructuredJSONScheme, body)
}

func (f *feed) changes(body io.ReadCloser) *restwatch.Decoder {
	if f.kind.Type == nil {
		events := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme.Scheme, scheme.Scheme, json.SerializerOptions{})
		return restwatch.NewDecoder(streaming.NewDecoder(json.Framer.NewFrameReader(body), events), unstructured.UnstructuredJSONScheme)
	}
	frames := streaming.NewDecoder(protobuf.LengthDelimitedFramer.NewFrameReader(body), protobuf.NewRawSerializer(scheme.Scheme, scheme.Scheme))
	return restwatch.NewDecoder(frames, wire)
}

// list replaces what the scheduler knows with a consistent list, a page at a time.
func (f *feed) list(ctx context.Context) error {
	s := f.scheduler
	listed := sets.New[key]()
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := f.page(f.request(options).Timeout(pageTimeout).Do(ctx))
		if err != nil {
			return err
		}
		// Items are copied out, or one survivor would keep its whole page alive.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			listed.Insert(keyOf(item.(object)))
			f.observe(item.(object))
			return nil
		})
		if err != nil {
			return err
		}
		position := page.(metav1.ListInterface)
		if options.Continue = position.GetContinue(); options.Continue == "" {
			f.version = position.GetResourceVersion()
			break
		}
	}
	s.update(func() {
		for name := range s.known[f.kind] {
			if !listed.Has(name) {
				s.forget(f.kind, name)
			}
		}
	})
	return nil
}

func (f *feed) observe(o object) {
	f.trimmer.trim(o)
	f.scheduler.update(func() { f.scheduler.observe(f.kind, o) })
}

// follow lists if need be, and then watches. It returns nil if the server closed
// a sound watch in good order, which can be resumed at once without a pause in scheduling.
func (f *feed) follow(ctx context.Context) error {
	settle := catchUp
	if f.version == "" {
		start := time.Now()
		if err := f.list(ctx); err != nil {
			return err
		}
		settle = min(settle, time.Since(start)/10) // only what happened during the list is missing
	}
	seconds := int64((minWatch + rand.N(minWatch)).Seconds())
	opened := time.Now()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second+watchGrace)
	defer cancel()

	// Opening can hang, or queue behind flow control, and changes go unseen meanwhile.
	slow := f.scheduler.afterUnless(catchUp, func() { f.scheduler.setCurrent(f.kind, false) })
	body, err := f.request(metav1.ListOptions{Watch: true, ResourceVersion: f.version, AllowWatchBookmarks: true, TimeoutSeconds: &seconds}).Stream(ctx)
	slow()
	if err != nil {
		return err
	}
	changes := f.changes(body)
	defer changes.Close()
	defer f.scheduler.afterUnless(settle, f.caughtUp)()

	for {
		change, decoded, err := changes.Decode()
		switch {
		case errors.Is(err, io.EOF) && time.Since(opened) > 2*catchUp:
			return nil
		case err != nil:
			return err
		case change == watch.Error:
			return apierrors.FromObject(decoded)
		}
		o := decoded.(object)
		f.version = o.GetResourceVersion()
		switch change {
		case watch.Added, watch.Modified:
			f.observe(o)
		case watch.Deleted:
			f.scheduler.update(func() { f.scheduler.forget(f.kind, keyOf(o)) })
		}
	}
}
