package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// writeTimeout is longer than the 34 s after which the API server gives up on a write and says so.
const writeTimeout = 40 * time.Second

// A client sends writes straight to client-go's transport. A typed client would decode each
// reply only for it to be dropped, and would retry a binding long after its decision went stale.
type client struct {
	transport http.RoundTripper
	server    string
	// permit is asked before each request, and refuses once the Lease may have passed to another.
	permit func() error
}

var wire = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func newClient(config *rest.Config, permit func() error) (*client, error) {
	config = rest.CopyConfig(config)
	// A connection for each worker costs both ends less than HTTP/2's shared one, and spreads over API servers.
	config.NextProtos = []string{"http/1.1"}
	config.DisableCompression = true
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	return &client{transport: transport, server: strings.TrimSuffix(server.String(), "/"), permit: permit}, nil
}

func corePath(resource string, o metav1.Object) string {
	if o.GetNamespace() == "" {
		return "/api/v1/" + resource + "/" + o.GetName()
	}
	return "/api/v1/namespaces/" + o.GetNamespace() + "/" + resource + "/" + o.GetName()
}

func (c *client) bind(ctx context.Context, pod *v1.Pod, node string) error {
	return c.sendObject(ctx, http.MethodPost, corePath("pods", pod)+"/binding", &v1.Binding{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Binding"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Target:     v1.ObjectReference{Kind: "Node", Name: node},
	})
}

func (c *client) createEvent(ctx context.Context, ev *eventsv1.Event) error {
	ev.TypeMeta = metav1.TypeMeta{APIVersion: "events.k8s.io/v1", Kind: "Event"}
	return c.sendObject(ctx, http.MethodPost, "/apis/events.k8s.io/v1/namespaces/"+ev.Namespace+"/events", ev)
}

// patch applies a strategic merge patch. Unlike an update, it cannot drop fields that are newer than this program.
func (c *client) patch(ctx context.Context, path string, patch patch) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.send(ctx, http.MethodPatch, path, string(types.StrategicMergePatchType), body, nil)
}

// A patch holds every field that the scheduler ever sets. A UID or version in it is a precondition.
type patch struct {
	Metadata struct {
		UID             types.UID         `json:"uid,omitempty"`
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Annotations     map[string]string `json:"annotations,omitempty"`
		Finalizers      []string          `json:"finalizers,omitempty"`
	} `json:"metadata"`
	Spec struct {
		ClaimRef *v1.ObjectReference `json:"claimRef"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions        []v1.PodCondition                           `json:"conditions,omitempty"`
		NominatedNodeName *string                                     `json:"nominatedNodeName,omitempty"`
		ExtendedClaim     **v1.PodExtendedResourceClaimStatus         `json:"extendedResourceClaimStatus,omitempty"` // a pointer to nil clears it
		ReservedFor       []resourcev1.ResourceClaimConsumerReference `json:"reservedFor,omitempty"`
	} `json:"status,omitzero"`
}

// patchOf starts a patch that applies only to this version of an object.
func patchOf(o metav1.Object) (p patch) {
	p.Metadata.ResourceVersion = o.GetResourceVersion()
	return p
}

// announce tells autoscalers where a pod will go once its wait is over.
func (c *client) announce(ctx context.Context, pod *v1.Pod, node string) {
	var nomination patch
	nomination.Metadata.UID, nomination.Status.NominatedNodeName = pod.UID, &node
	if err := c.patch(ctx, corePath("pods", pod)+"/status", nomination); err != nil {
		klog.FromContext(ctx).V(2).Info("Could not nominate a pod that waits", "pod", klog.KObj(pod), "err", err)
	}
}

// preempt marks a victim and deletes it, but never a later pod of the same name.
func (c *client) preempt(ctx context.Context, victim *v1.Pod, schedulerName string) error {
	var mark patch
	mark.Metadata.UID = victim.UID
	mark.Status.Conditions = []v1.PodCondition{{
		Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler,
		Message:            schedulerName + ": preempting to accommodate a higher priority pod",
		ObservedGeneration: victim.Generation, LastTransitionTime: metav1.Now(),
	}}
	path := corePath("pods", victim)
	if err := c.patch(ctx, path+"/status", mark); err != nil {
		return err
	}
	return c.sendObject(ctx, http.MethodDelete, path, &metav1.DeleteOptions{
		TypeMeta:      metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{UID: &victim.UID},
	})
}

func (c *client) sendObject(ctx context.Context, method, path string, o runtime.Object) error {
	var body bytes.Buffer
	if err := wire.Encode(o, &body); err != nil {
		return err
	}
	return c.send(ctx, method, path, runtime.ContentTypeProtobuf, body.Bytes(), nil)
}

// send decodes the reply only if given somewhere to put it.
func (c *client) send(ctx context.Context, method, path, contentType string, body []byte, reply runtime.Object) error {
	if err := c.permit(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header["Content-Type"] = []string{contentType}
	request.Header["Accept"] = []string{runtime.ContentTypeProtobuf}
	request.Header["User-Agent"] = []string{userAgent} // or the transport copies the request to add it
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return responseError(method, response)
	}
	if reply == nil {
		_, _ = io.Copy(io.Discard, response.Body) // frees the connection; the write has succeeded either way
		return nil
	}
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	return runtime.DecodeInto(wire, body, reply)
}

func responseError(method string, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	var status metav1.Status
	if _, _, err := wire.Decode(body, nil, &status); err != nil || status.Status != metav1.StatusFailure {
		// Flow control and proxies answer in plain text.
		return apierrors.NewGenericServerResponse(response.StatusCode, method, schema.GroupResource{}, "", strings.TrimSpace(prefix(string(body), 200)), seconds, true)
	}
	if seconds > 0 {
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(seconds)}
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// refused reports whether the server certainly did not carry out a request.
func refused(err error) bool {
	var status *apierrors.StatusError
	return errors.As(err, &status) && status.ErrStatus.Code/100 == 4 && status.ErrStatus.Code != http.StatusRequestTimeout
}
