package serve_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"
)

// A proxy stands between berth and the API server, and spoils what a test tells it to.
type proxy struct {
	kubeconfig string
	upstream   *httputil.ReverseProxy

	onWrite          atomic.Pointer[func(*request)]
	writes, bindings atomic.Int64

	mu      sync.Mutex
	watches map[string]*watchLine // by resource
}

// A watchLine is the state of the watches of one resource.
type watchLine struct {
	open    context.Context
	cut     context.CancelFunc
	flowing chan struct{} // closed unless frozen
	down    bool
	expired bool
}

func (w *world) newProxy() *proxy {
	target, err := url.Parse(w.Config.Host)
	must(w.t, err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(w.Config))
	must(w.t, err)
	certificate, err := tls.LoadX509KeyPair(w.CertFile, w.KeyFile)
	must(w.t, err)
	quiet := log.New(io.Discard, "", 0)

	p := &proxy{watches: map[string]*watchLine{}, upstream: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}}
	server := httptest.NewUnstartedServer(p)
	server.TLS, server.EnableHTTP2, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}, true, quiet
	server.StartTLS()
	w.t.Cleanup(server.Close)
	p.kubeconfig = w.kubeconfig(server.URL, w.Config.BearerToken)
	return p
}

// A request is a write that a test may forward, answer itself, or both.
type request struct {
	*http.Request
	reply http.ResponseWriter
	body  []byte
	proxy *proxy
	nth   int64 // among bindings, from 1; 0 for any other write
}

// intercept hands f every write but those to Leases and reviews. nil lets them through again.
func (p *proxy) intercept(f func(*request)) {
	if f == nil {
		f = (*request).pass
	}
	p.onWrite.Store(&f)
}

// interceptBindings hands f the first n bindings.
func (p *proxy) interceptBindings(n int64, f func(*request)) {
	p.intercept(func(r *request) {
		if 1 <= r.nth && r.nth <= n {
			f(r)
		} else {
			r.pass()
		}
	})
}

func (r *request) pod() string { return path.Base(path.Dir(r.URL.Path)) }

func (r *request) sendTo(w http.ResponseWriter) {
	out := r.Clone(context.WithoutCancel(r.Context()))
	out.Body = io.NopCloser(bytes.NewReader(r.body))
	r.proxy.upstream.ServeHTTP(w, out)
}

func (r *request) pass() { r.sendTo(r.reply) }

// deliver forwards the request, keeps the answer from berth, and returns its status.
func (r *request) deliver() int {
	recorder := httptest.NewRecorder()
	r.sendTo(recorder)
	return recorder.Code
}

func (r *request) fail(status int) { http.Error(r.reply, "spoiled by the test", status) }

func (r *request) hangUp() { panic(http.ErrAbortHandler) }

// await blocks until release is closed, or berth has gone.
func (r *request) await(release <-chan struct{}) {
	select {
	case <-release:
	case <-r.Context().Done():
		r.hangUp()
	}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Query().Get("watch") == "true":
		p.serveWatch(w, r)
	case r.Method == http.MethodGet, strings.Contains(r.URL.Path, "/leases"), strings.HasSuffix(r.URL.Path, "reviews"):
		p.upstream.ServeHTTP(w, r)
	default:
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		write := &request{Request: r, reply: w, body: body, proxy: p}
		p.writes.Add(1)
		if path.Base(r.URL.Path) == "binding" {
			write.nth = p.bindings.Add(1)
		}
		if f := p.onWrite.Load(); f != nil {
			(*f)(write)
		} else {
			write.pass()
		}
	}
}

// line changes the state of a resource's watches, and returns it as it was.
func (p *proxy) line(resource string, change func(*watchLine)) watchLine {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.watches[resource]
	if l == nil {
		l = &watchLine{flowing: make(chan struct{})}
		l.open, l.cut = context.WithCancel(context.Background())
		close(l.flowing)
		p.watches[resource] = l
	}
	was := *l
	change(l)
	return was
}

// freeze holds back a resource's changes, with the watch left open.
func (p *proxy) freeze(resource string) (thaw func()) {
	flowing := make(chan struct{})
	p.line(resource, func(l *watchLine) { l.flowing = flowing })
	return func() { close(flowing) }
}

// drop cuts a resource's watches and refuses new ones. After restore(true), the next one is too old.
func (p *proxy) drop(resource string) (restore func(expired bool)) {
	p.line(resource, func(l *watchLine) {
		l.cut()
		l.down = true
		l.open, l.cut = context.WithCancel(context.Background())
	})
	return func(expired bool) { p.line(resource, func(l *watchLine) { l.down, l.expired = false, expired }) }
}

func (p *proxy) serveWatch(w http.ResponseWriter, r *http.Request) {
	resource := path.Base(r.URL.Path)
	l := p.line(resource, func(l *watchLine) { l.expired = false })
	if l.down {
		http.Error(w, "spoiled by the test", http.StatusBadGateway)
		return
	}
	if l.expired {
		// As the API server does: the watch opens, and its first event is the error.
		frames := streaming.NewEncoder(protobuf.LengthDelimitedFramer.NewFrameWriter(w), protobuf.NewRawSerializer(scheme.Scheme, scheme.Scheme))
		status := apierrors.NewResourceExpired("too old resource version").Status()
		status.APIVersion, status.Kind = "v1", "Status"
		_ = restwatch.NewEncoder(frames, protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)).Encode(&watch.Event{Type: watch.Error, Object: &status})
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(l.open, cancel)()
	p.upstream.ServeHTTP(&heldWriter{w, func() {
		select {
		case <-p.line(resource, func(*watchLine) {}).flowing:
		case <-ctx.Done():
		}
	}}, r.WithContext(ctx))
}

type heldWriter struct {
	http.ResponseWriter
	wait func()
}

func (w *heldWriter) Write(b []byte) (int, error) {
	w.wait()
	return w.ResponseWriter.Write(b)
}

func (w *heldWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
