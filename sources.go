package berth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source"
)

// A ClusterSource is one of [Files], [Kubeconfig], [Live], [Objects] and [NoCluster].
type ClusterSource interface {
	snapshot(context.Context) (*object.Snapshot, error)
}

// A ManifestSource is one of [Files], [Kustomization] and [Objects].
type ManifestSource interface {
	manifests(context.Context) ([]*object.Manifest, error)
}

// Files hold Kubernetes objects as YAML or JSON, compressed or not. Only Paths is required.
type Files struct {
	Paths     []string // files, folders, URLs, or "-" for Stdin
	Recursive bool     // look in the folders' folders too, as is always done for a cluster
	Stdin     io.Reader
	Namespace string // for objects that name none; "default" if empty

	// Adapters, for a cluster, are manifests whose adapters describe its custom kinds, as do any among its own files.
	Adapters []*Manifests

	// Except, for [ReadChange], are files and folders within those of Paths that hold no manifests, such as the cluster's own.
	Except []string

	Warn     func(message string)  // hears of files that are skipped or empty
	Progress func(done, total int) // in bytes
}

// Include reports whether a file is among those of a cluster, under any name.
func (f Files) Include(file fs.FileInfo) bool { return f.source().Include(file) }

func (f Files) source() source.Files {
	if f.Stdin == nil {
		f.Stdin = new(bytes.Reader)
	}
	return source.Files{
		Paths: f.Paths, Recursive: f.Recursive, Stdin: f.Stdin, Namespace: f.Namespace,
		Validate: autoscale.Validate, Adapters: adaptersOf(f.Adapters), Warn: f.Warn, Progress: f.Progress,
	}
}

func (f Files) snapshot(ctx context.Context) (*object.Snapshot, error) {
	return source.ReadSnapshot(ctx, f.source())
}

func (f Files) manifests(ctx context.Context) ([]*object.Manifest, error) {
	if len(f.Paths) == 0 {
		return nil, errors.New("there are no paths to read manifests from")
	}
	return source.ReadManifests(ctx, f.source())
}

// A Kustomization is built as kubectl apply -k builds it.
type Kustomization struct {
	Dir       string
	Namespace string // for objects that name none; "default" if empty
	Warn      func(message string)
}

func (k Kustomization) manifests(context.Context) ([]*object.Manifest, error) {
	return source.Kustomize(k.Dir, Files{Namespace: k.Namespace, Warn: k.Warn}.source())
}

// Live is a running cluster, which is read with GET requests only. Nodes and pods
// must be listed; any other kind that may not be becomes a gap. Only Config is required.
type Live struct {
	Config   *rest.Config
	PageSize int  // objects a request; 0 for all at once
	Metrics  bool // read NodeMetrics too, for [Cluster.Audit]
	// Adapters are manifests whose adapters describe custom kinds to read, besides those that berth knows.
	Adapters []*Manifests
	Progress func(done, total int)
}

func (l Live) snapshot(ctx context.Context) (*object.Snapshot, error) {
	if l.Config == nil {
		return nil, errors.New("a live cluster needs a Config")
	}
	return source.ReadLive(ctx, source.Live{Config: l.Config, PageSize: l.PageSize, Metrics: l.Metrics, Adapters: adaptersOf(l.Adapters), Progress: l.Progress})
}

// DefaultPageSize is how many objects a [Kubeconfig]'s cluster is asked for at a time.
const DefaultPageSize = 2000

// A Kubeconfig names a [Live] cluster. The zero value is kubectl's current one or, in a pod, that pod's.
type Kubeconfig struct {
	Path    string
	Context string
}

func (k Kubeconfig) snapshot(ctx context.Context) (*object.Snapshot, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.Path
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.Context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return Live{Config: config, PageSize: DefaultPageSize}.snapshot(ctx)
}

// Objects are in memory, typed or unstructured. Those of client-go need no TypeMeta. They are copied, and read
// as one file on standard input would be: where an error or a finding gives a line, that counts objects from 1.
type Objects []runtime.Object

func (objects Objects) files() (Files, error) {
	text, err := source.Lines(objects)
	return Files{Paths: []string{"-"}, Stdin: text}, err
}

func (objects Objects) snapshot(ctx context.Context) (*object.Snapshot, error) {
	files, err := objects.files()
	if err != nil {
		return nil, err
	}
	return files.snapshot(ctx)
}

func (objects Objects) manifests(ctx context.Context) ([]*object.Manifest, error) {
	files, err := objects.files()
	if err != nil {
		return nil, err
	}
	return files.manifests(ctx)
}

// NoCluster stands for one of which nothing is known, so that [Cluster.Lint] checks manifests by themselves.
type NoCluster struct {
	Adapters []*Manifests // as for [Files]
}

func (n NoCluster) snapshot(context.Context) (*object.Snapshot, error) {
	var s object.Snapshot
	for _, adapter := range adaptersOf(n.Adapters) {
		s.Objects = append(s.Objects, adapter)
	}
	return &s, nil
}
