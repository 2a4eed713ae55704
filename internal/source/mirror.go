package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/feed"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

const (
	// pollEvery is how often what has no watch is read: the release, cluster-autoscaler's status, and custom kinds.
	pollEvery = 30 * time.Second
	// listTimeout bounds all the pages of one list.
	listTimeout = 10 * time.Minute
	// decoderLife is how many changes a decoder reads. It remembers all that it has seen, so it must not last.
	decoderLife = 1024
)

// polled stands, in a State, for all that has no watch.
var polled = &kind{Resource: api.AutoscalerStatus}

// An Observer hears of a followed cluster, one call at a time.
type Observer interface {
	// Changed is called once the mirror has taken a change in.
	Changed(Change)
	// SetBehind hears which resources are not up to date, each time that this changes.
	SetBehind(resources []string)
}

// A Mirror keeps what [ReadLive] would return up to date, with GET requests only.
type Mirror struct {
	live   Live
	client *rest.RESTClient
	seats  chan struct{} // one for each list in progress

	mu       sync.Mutex
	state    State
	behind   sets.Set[string]
	observer Observer
}

// NewMirror fails if the cluster does not answer.
func NewMirror(ctx context.Context, live Live, observer Observer) (*Mirror, error) {
	live.Config = rest.CopyConfig(live.Config)
	live.Config.Timeout = 0 // it would cut every watch short
	l, err := newLister(live)
	if err != nil {
		return nil, err
	}
	m := &Mirror{live: live, client: l.client, seats: make(chan struct{}, parallelLists), state: State{}, behind: sets.New[string](), observer: observer}
	ctx, cancel := context.WithTimeout(ctx, feed.Grace)
	defer cancel()
	_, err = l.serverVersion(ctx)
	return m, err
}

// Run follows the cluster until ctx ends. It logs what goes wrong, and tries again.
func (m *Mirror) Run(ctx context.Context) {
	var running sync.WaitGroup
	m.setCurrent(polled, false)
	var feeds []*mirrorFeed
	for _, k := range kinds {
		if k.Resource != api.NodeMetrics {
			m.setCurrent(k, false)
			feeds = append(feeds, &mirrorFeed{Mirror: m, kind: k, log: klog.FromContext(ctx).WithValues("resource", k.String())})
		}
	}
	for _, f := range feeds {
		running.Go(func() { feed.Run(ctx, f) })
	}
	for ctx.Err() == nil {
		pause, err := pollEvery, m.poll(ctx)
		if m.setCurrent(polled, err == nil); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Info("Answers are stale until the cluster can be read", "err", err)
			pause = 2 * time.Second
		}
		feed.Sleep(ctx, pause)
	}
	running.Wait()
}

// Inspect lends out the state. The observer hears nothing meanwhile.
func (m *Mirror) Inspect(f func(State)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f(m.state)
}

func (m *Mirror) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*feed.Grace)
	defer cancel()
	l, err := newLister(m.live)
	if err != nil {
		return err
	}
	version, err := l.serverVersion(ctx)
	if err != nil {
		return err
	}
	entries, err := l.readRest(ctx, version)
	if err == nil {
		m.replace(polled, entries)
	}
	return err
}

func (m *Mirror) setCurrent(k *kind, current bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := k.String()
	if m.behind.Has(name) != current {
		return
	}
	if m.behind.Insert(name); current {
		m.behind.Delete(name)
	}
	m.observer.SetBehind(sets.List(m.behind))
}

func (m *Mirror) replace(k *kind, entries []entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	listed := make(sets.Set[types.NamespacedName], len(entries))
	for i, e := range entries {
		listed.Insert(e.key(i))
		m.change(Change{Listed: true, kind: k, key: e.key(i), now: e})
	}
	for key := range m.state[k] {
		if !listed.Has(key) {
			m.change(Change{Listed: true, kind: k, key: key})
		}
	}
}

// change expects the lock to be held. Most of what a watch brings, such as a heartbeat, is gone once it is reduced.
func (m *Mirror) change(c Change) {
	if c.old = m.state[c.kind][c.key]; !reflect.DeepEqual(c.old, c.now) {
		m.state.Apply(c)
		m.observer.Changed(c)
	}
}

// A mirrorFeed is the [feed.Subscriber] for one kind.
type mirrorFeed struct {
	*Mirror
	kind *kind
	log  klog.Logger
	seen bool // it has been listed, so that to lose it is an outage and no gap
}

var errNothingToWatch = errors.New("the resource is forbidden or not served")

func (f *mirrorFeed) List(ctx context.Context) (string, error) {
	f.seats <- struct{}{}
	defer func() { <-f.seats }()
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	l, err := newLister(f.live)
	if err != nil {
		return "", err
	}
	entries, err := l.listOrGap(ctx, f.kind)
	if err != nil {
		return "", err
	}
	last, listed := l.counts[f.kind]
	if gap := len(entries) == 1 && entries[0].key(0) == factKey(0); gap && f.seen {
		return "", errors.New(entries[0].info.Unlisted[0].Text)
	} else if gap {
		listed = false
	}
	f.replace(f.kind, entries)
	if f.seen = listed; !listed {
		return "", errNothingToWatch
	}
	return last.version, nil
}

func (f *mirrorFeed) Watch(ctx context.Context, options metav1.ListOptions) (io.ReadCloser, error) {
	return f.client.Get().AbsPath(f.kind.Path(), f.kind.Name).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).MaxRetries(0).Stream(ctx)
}

func (f *mirrorFeed) SetCurrent(current bool) { f.setCurrent(f.kind, current) }

func (f *mirrorFeed) Failed(err error) (without bool) {
	switch {
	case errors.Is(err, errNothingToWatch):
		f.SetCurrent(true)
		return true
	case apierrors.IsNotFound(err) && f.kind.AddOn: // it was uninstalled, which the next list will show
		f.SetCurrent(false)
		return true
	case apierrors.IsForbidden(err):
		f.log.Info("Answers are stale until berth may list and watch this: apply deploy/reader", "err", err)
	default:
		f.log.Info("Answers are stale until the watch is back", "err", err)
	}
	return false
}

func (f *mirrorFeed) Changes(body io.ReadCloser) func() (string, error) {
	events := jsontext.NewDecoder(body, lenient)
	var objects decoder[entry]
	read := 0
	return func() (string, error) {
		event, err := events.ReadValue()
		if err != nil {
			return "", err
		}
		text, what := rawjson.Get(event, "object"), watch.EventType(rawjson.Text(rawjson.Get(event, "type")))
		version := string(rawjson.Text(rawjson.Get(text, "metadata", "resourceVersion")))
		switch what {
		case watch.Bookmark:
			return version, nil
		case watch.Error:
			failure := &apierrors.StatusError{}
			return "", errors.Join(json.Unmarshal(text, &failure.ErrStatus, lenient), failure)
		}
		if read%decoderLife == 0 {
			objects = <-newSnapshotPipeline(Files{}).idle
		}
		read++
		entries, faults := objects.decode(nil, &item{typeMeta: typeOf(text), json: text, piece: &piece{text: text, isJSON: true}})
		if len(entries) != 1 {
			// Resuming would meet it again for ever, where a list gets past it once it is gone.
			return "", apierrors.NewResourceExpired(fmt.Sprint("a change could not be read: ", joinFaults(faults)))
		}
		e := entries[0]
		if e.pod != nil { // the decoder makes pods and their names in runs, which one survivor would keep alive
			e.pod = new(*e.pod)
			e.pod.Name = strings.Clone(e.pod.Name)
		}
		c := Change{kind: f.kind, key: e.key(0)}
		if what != watch.Deleted {
			c.now = e
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.change(c)
		return version, nil
	}
}
