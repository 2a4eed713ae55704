package kubetest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
)

// Load creates objects, typed or unstructured, so that the cluster holds what they describe: with their
// statuses, with owner and claim references pointing at the new UIDs, and terminating if they have a
// deletion time. It creates missing namespaces, and does not change its arguments.
//
// Objects of one kind are created in parallel, in no fixed order. Load running workloads before starting
// their controllers, which would otherwise race it to create the pods.
func (c *Cluster) Load(ctx context.Context, objects ...runtime.Object) error {
	waves := map[int][]runtime.Object{}
	needed, given := sets.New[string](), sets.New("", metav1.NamespaceDefault)
	for _, object := range objects {
		kind, err := kindOf(object)
		if err != nil {
			return err
		}
		m := object.(metav1.Object)
		needed.Insert(m.GetNamespace())
		if kind.Kind == "Namespace" {
			given.Insert(m.GetName())
		}
		waves[waveOf(kind.Kind)] = append(waves[waveOf(kind.Kind)], object)
	}
	for name := range needed.Difference(given) {
		waves[0] = append(waves[0], &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}

	l := loader{Cluster: c, uids: map[objectKey]types.UID{}}
	for _, wave := range slices.Sorted(maps.Keys(waves)) {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(32)
		for _, object := range waves[wave] {
			group.Go(func() error {
				if err := l.load(ctx, object.DeepCopyObject()); err != nil {
					return fmt.Errorf("loading %T %s: %w", object, object.(metav1.Object).GetName(), err)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// waveOf puts what is referred to before what refers to it, and what would refuse or alter pods after them.
func waveOf(kind string) int {
	switch kind {
	case "Namespace", "CustomResourceDefinition", "PriorityClass", "RuntimeClass", "StorageClass":
		return 0
	case "ReplicaSet", "Job", "ControllerRevision", "PersistentVolumeClaim":
		return 2
	case "PersistentVolume":
		return 3
	case "Pod":
		return 4
	case "LimitRange", "ResourceQuota", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return 5
	}
	return 1
}

func kindOf(object runtime.Object) (schema.GroupVersionKind, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return kinds[0], nil
}

type objectKey struct{ kind, namespace, name string }

type loader struct {
	*Cluster
	mu   sync.Mutex
	uids map[objectKey]types.UID
}

// load creates one object, which it may change.
func (l *loader) load(ctx context.Context, object runtime.Object) error {
	kind, err := kindOf(object)
	if err != nil {
		return err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	m := object.(metav1.Object)
	terminating := m.GetDeletionTimestamp() != nil
	m.SetResourceVersion("")
	m.SetUID("")

	// Discovery and admission learn of new definitions and classes a moment after their creation.
	var collection string
	var created metav1.PartialObjectMetadata
	err = retry.OnError(wait.Backoff{Duration: 5 * time.Millisecond, Factor: 2, Steps: 11},
		func(err error) bool {
			return meta.IsNoMatchError(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
		},
		func() (err error) {
			if collection, err = l.collectionOf(kind, m); err != nil {
				return err
			}
			l.relink(m)
			return l.create(ctx, collection, object, &created)
		})
	if apierrors.IsAlreadyExists(err) && kind.Kind == "Namespace" {
		return l.patch(ctx, path.Join(collection, m.GetName()), map[string]metav1.ObjectMeta{"metadata": {Labels: m.GetLabels()}})
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.uids[objectKey{kind.Kind, created.Namespace, created.Name}] = created.UID
	l.mu.Unlock()

	// Only a node keeps the status that it is created with.
	if status := statusOf(object); status != nil && kind.Kind != "Node" {
		if err := l.patch(ctx, path.Join(collection, created.Name, "status"), map[string]any{"status": status}); err != nil {
			return err
		}
	}
	if terminating {
		return l.Client.CoreV1().RESTClient().Delete().AbsPath(collection, created.Name).Do(ctx).Error()
	}
	return nil
}

// collectionOf returns the path to post an object to, and gives it a namespace if it needs one.
func (l *loader) collectionOf(kind schema.GroupVersionKind, m metav1.Object) (string, error) {
	mapping, err := l.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		l.mapper.Reset()
		return "", err
	}
	prefix := path.Join("/apis", kind.Group, kind.Version)
	if kind.Group == "" {
		prefix = path.Join("/api", kind.Version)
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return path.Join(prefix, mapping.Resource.Resource), nil
	}
	if m.GetNamespace() == "" {
		m.SetNamespace(metav1.NamespaceDefault)
	}
	return path.Join(prefix, "namespaces", m.GetNamespace(), mapping.Resource.Resource), nil
}

// relink points references to loaded objects at the UIDs that the server gave them.
func (l *loader) relink(m metav1.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	owners := m.GetOwnerReferences()
	for i, owner := range owners {
		for _, namespace := range []string{"", m.GetNamespace()} {
			if uid, ok := l.uids[objectKey{owner.Kind, namespace, owner.Name}]; ok {
				owners[i].UID = uid
			}
		}
	}
	m.SetOwnerReferences(owners)
	if volume, ok := m.(*v1.PersistentVolume); ok && volume.Spec.ClaimRef != nil {
		claim := volume.Spec.ClaimRef
		if uid, ok := l.uids[objectKey{"PersistentVolumeClaim", claim.Namespace, claim.Name}]; ok {
			claim.UID = uid
		}
	}
}

var protobufEncoder = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// metadataOnly spares the server from sending back the whole object.
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

func (l *loader) create(ctx context.Context, collection string, object runtime.Object, created *metav1.PartialObjectMetadata) error {
	var encoder runtime.Encoder = protobufEncoder
	contentType := runtime.ContentTypeProtobuf
	if _, ok := object.(runtime.Unstructured); ok {
		encoder, contentType = unstructured.UnstructuredJSONScheme, runtime.ContentTypeJSON
	}
	body, err := runtime.Encode(encoder, object)
	if err != nil {
		return err
	}
	result := l.Client.CoreV1().RESTClient().Post().AbsPath(collection).
		SetHeader("Content-Type", contentType).SetHeader("Accept", metadataOnly).Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	reply, _ := result.Raw()
	return json.Unmarshal(reply, created)
}

func (l *loader) patch(ctx context.Context, path string, patch any) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return l.Client.CoreV1().RESTClient().Patch(types.MergePatchType).AbsPath(path).
		SetHeader("Accept", metadataOnly).Body(body).Do(ctx).Error()
}

// statusOf returns an object's status, or nil if it is empty.
func statusOf(object runtime.Object) any {
	if custom, ok := object.(runtime.Unstructured); ok {
		return custom.UnstructuredContent()["status"]
	}
	if status := reflect.ValueOf(object).Elem().FieldByName("Status"); status.IsValid() && !status.IsZero() {
		return status.Interface()
	}
	return nil
}
