package engine_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// An oracle is the real kube-scheduler behind a proxy that lets it read the cluster but only notes what it
// tries to write. Asking it therefore changes nothing, and a question can be asked again.
type oracle struct {
	*kubetest.Component
	log   *bufio.Reader
	reads http.Handler

	mu     sync.Mutex
	pod    string // the one being asked about
	heard  attempt
	result chan attempt
}

// An attempt is what kube-scheduler made of one pod.
type attempt struct {
	answer
	judgedPreemption bool     // false if it gave up before preemption could have a say
	firstBinding     *binding // it stops at the first write that is refused
	deallocated      bool     // it took back a resource claim's devices
}

func startOracle(t *testing.T, c *kubetest.Cluster, ps profiles, flags ...string) *oracle {
	server, err := url.Parse(c.Config.Host)
	kubetest.Must(t, err)
	transport, err := rest.TransportFor(c.Config)
	kubetest.Must(t, err)
	o := &oracle{result: make(chan attempt, 1), reads: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(server) }, Transport: transport, FlushInterval: -1,
	}}
	proxy := httptest.NewServer(o)
	t.Cleanup(proxy.Close)

	config := ps.config()
	config.PercentageOfNodesToScore = new(int32(100))
	config.PodInitialBackoffSeconds, config.PodMaxBackoffSeconds = new(int64(3600)), new(int64(3600))
	config.ClientConnection.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	kubetest.Must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "proxy",
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: proxy.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
	}, config.ClientConnection.Kubeconfig))
	// With preemption in line, every victim has been named by the time that the pod's status is written.
	if c.Release(t).Minor > 31 { // before that it always was
		flags = append(slices.Clone(flags), "--feature-gates=SchedulerAsyncPreemption=false")
	}
	o.Component, err = c.StartScheduler(t.Context(), config, append(flags, "--vmodule=schedule_one=10,default_binder=3,binder=4")...)
	kubetest.Must(t, err)
	t.Cleanup(o.Stop)

	log, err := os.Open(o.Log)
	kubetest.Must(t, err)
	t.Cleanup(func() { log.Close() })
	o.log = bufio.NewReader(log)
	return o
}

var podPath = regexp.MustCompile(`^/api/v1/namespaces/([^/]+)/pods/([^/]+)`)

func (o *oracle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		o.reads.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	o.mu.Lock()
	defer o.mu.Unlock()

	path := podPath.FindStringSubmatch(r.URL.Path)
	if path == nil || r.Method == http.MethodPost {
		// A refused binding makes the scheduler forget the pod and write its status, as after any other failure.
		switch written, _ := runtime.Decode(scheme.Codecs.UniversalDeserializer(), body); written := written.(type) {
		case *v1.PersistentVolume:
			o.heard.firstBinding = &binding{written.Spec.ClaimRef.Namespace + "/" + written.Spec.ClaimRef.Name, written.Name}
		case *v1.PersistentVolumeClaim:
			o.heard.firstBinding = &binding{Claim: keyOf(written)}
		case *resourcev1.ResourceClaim:
			if o.heard.deallocated = strings.HasSuffix(r.URL.Path, "/status") && written.Status.Allocation == nil; o.heard.deallocated {
				w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
				_, _ = w.Write(body)
				return
			}
		}
		w.WriteHeader(http.StatusForbidden)
		return
	}
	if pod := path[1] + "/" + path[2]; r.Method == http.MethodDelete {
		o.heard.Victims = append(o.heard.Victims, pod)
	} else if pod == o.pod {
		o.hearStatus(body)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Pod"}`)
}

// fillers are parts of 1.34's messages that berth leaves out on purpose.
var fillers = regexp.MustCompile(` (?:no new claims to deallocate|still not schedulable|deallocation of ResourceClaim completed),?|(\.) not found$`)

// hearStatus takes the write that ends an attempt.
func (o *oracle) hearStatus(patch []byte) {
	var written struct {
		Status struct {
			Conditions        []v1.PodCondition
			NominatedNodeName json.RawMessage // absent if unchanged, and null if cleared
		}
	}
	if err := json.Unmarshal(patch, &written); err != nil || len(written.Status.Conditions) == 0 {
		return
	}
	message := written.Status.Conditions[0].Message
	o.heard.Message = fillers.ReplaceAllString(message, "$1")
	o.heard.judgedPreemption = !strings.HasSuffix(message, ". not found")
	o.heard.KeepNomination = written.Status.NominatedNodeName == nil
	_ = json.Unmarshal(written.Status.NominatedNodeName, &o.heard.Node)
	o.pod = ""
	o.result <- o.heard
}

var (
	logLine  = regexp.MustCompile(`\] "(Plugin scored node for pod|Calculated node's final score for pod|Attempting to bind pod to node|AssumePodVolumes|Plugin failed)"(.*)`)
	logField = regexp.MustCompile(`(\w+)="?([^" ]*)`)
)

// ask returns the scheduler's first attempt at a pod, which submit must put before it.
func (o *oracle) ask(ctx context.Context, pod *v1.Pod, submit func()) (a attempt, err error) {
	o.mu.Lock()
	o.pod, o.heard = keyOf(pod), attempt{}
	o.mu.Unlock()
	submit()
	select {
	case a = <-o.result:
	case <-o.Done():
		return a, errors.New("kube-scheduler ended:\n" + o.Tail())
	case <-ctx.Done():
		return a, ctx.Err()
	case <-time.After(2 * time.Minute):
		return a, fmt.Errorf("kube-scheduler did not answer for %s:\n%s", keyOf(pod), o.Tail())
	}
	if a.Node == "" && a.KeepNomination && !strings.Contains(a.Message, "preemption: ") && a.judgedPreemption {
		a.Node = pod.Status.NominatedNodeName // nominated again
	}

	a.Scores = map[string]map[string]int64{}
	for line, err := o.log.ReadString('\n'); err == nil; line, err = o.log.ReadString('\n') {
		entry, fields := logLine.FindStringSubmatch(line), map[string]string{}
		if entry == nil {
			continue
		}
		for _, field := range logField.FindAllStringSubmatch(entry[2], -1) {
			fields[field[1]] = field[2]
		}
		switch node := fields["node"]; {
		case fields["pod"] != keyOf(pod):
		case fields["score"] == "":
			a.Node, a.Message = node, ""
		default:
			if a.Scores[node] == nil {
				a.Scores[node] = map[string]int64{}
			}
			if score, _ := strconv.ParseInt(fields["score"], 10, 64); score != 0 && fields["plugin"] != "" {
				a.Scores[node][fields["plugin"]] = score
			}
		}
	}
	slices.Sort(a.Victims)
	return a, nil
}
