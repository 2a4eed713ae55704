package serve

import (
	"context"
	"io"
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
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"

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
)

// A subscription keeps the scheduler up to date with one resource. It is a [feed.Subscriber].
type subscription struct {
	kind      *api.Resource
	scheduler *scheduler
	client    rest.Interface
	trimmer   trimmer
}

// Failed lets scheduling go on without an add-on that is forbidden or not served.
func (f *subscription) Failed(why error) (without bool) {
	s := f.scheduler
	if !f.kind.AddOn || !apierrors.IsForbidden(why) && !apierrors.IsNotFound(why) {
		s.log.Info("Scheduling is paused until the watch is back", "resource", f.kind.Name, "err", why)
		return false
	}
	s.update(func() {
		if s.unreadable[f.kind] == nil {
			log := s.log
			if f.kind.Type == nil { // most clusters lack a custom kind, and a pod that needs it is told
				log = log.V(2)
			}
			log.Info("Pods that need this resource will wait", "resource", f.kind.String(), "err", why)
		}
		s.unreadable[f.kind] = why
		s.setCurrent(f.kind, true)
	})
	return true
}

func (f *subscription) SetCurrent(current bool) {
	s := f.scheduler
	s.update(func() {
		if s.setCurrent(f.kind, current); current && s.unreadable[f.kind] != nil {
			delete(s.unreadable, f.kind)
			s.wakeFor(causeDevices, engine.DevicesChanged|engine.DeviceClassChanged, metav1.NamespaceAll)
			for key := range s.gangs.members {
				s.wakeMembers(key)
			}
		}
	})
}

func (f *subscription) request(options metav1.ListOptions) *rest.Request {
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
func (f *subscription) page(result rest.Result) (runtime.Object, error) {
	if f.kind.Type != nil {
		return result.Get()
	}
	body, _ := result.Raw() // Error has the server's own words
	if err := result.Error(); err != nil {
		return nil, err
	}
	return runtime.Decode(unstructured.UnstructuredJSONScheme, body)
}

func (f *subscription) decoder(body io.ReadCloser) *restwatch.Decoder {
	if f.kind.Type == nil {
		events := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme.Scheme, scheme.Scheme, json.SerializerOptions{})
		return restwatch.NewDecoder(streaming.NewDecoder(json.Framer.NewFrameReader(body), events), unstructured.UnstructuredJSONScheme)
	}
	frames := streaming.NewDecoder(protobuf.LengthDelimitedFramer.NewFrameReader(body), protobuf.NewRawSerializer(scheme.Scheme, scheme.Scheme))
	return restwatch.NewDecoder(frames, wire)
}

// List replaces what the scheduler knows with a consistent list, a page at a time.
func (f *subscription) List(ctx context.Context) (version string, _ error) {
	s := f.scheduler
	listed := sets.New[key]()
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := f.page(f.request(options).Timeout(pageTimeout).Do(ctx))
		if err != nil {
			return "", err
		}
		// Items are copied out, or one survivor would keep its whole page alive.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			listed.Insert(keyOf(item.(object)))
			f.observe(item.(object))
			return nil
		})
		if err != nil {
			return "", err
		}
		position := page.(metav1.ListInterface)
		if options.Continue = position.GetContinue(); options.Continue == "" {
			version = position.GetResourceVersion()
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
	return version, nil
}

func (f *subscription) observe(o object) {
	f.trimmer.trim(o)
	f.scheduler.update(func() { f.scheduler.observe(f.kind, o) })
}

func (f *subscription) Watch(ctx context.Context, options metav1.ListOptions) (io.ReadCloser, error) {
	return f.request(options).Stream(ctx)
}

func (f *subscription) Changes(body io.ReadCloser) func() (string, error) {
	changes := f.decoder(body)
	return func() (string, error) {
		change, decoded, err := changes.Decode()
		switch {
		case err != nil:
			return "", err
		case change == watch.Error:
			return "", apierrors.FromObject(decoded)
		}
		o := decoded.(object)
		version := o.GetResourceVersion()
		switch change {
		case watch.Added, watch.Modified:
			f.observe(o)
		case watch.Deleted:
			f.scheduler.update(func() { f.scheduler.forget(f.kind, keyOf(o)) })
		}
		return version, nil
	}
}
