package source

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// Files says which files to read.
type Files struct {
	Paths     []string // files, folders, or "-" for Stdin
	Recursive bool
	Stdin     io.Reader
	Namespace string // for objects that name none; "default" if empty
}

// ReadManifests reads what would be applied, in the order given.
func ReadManifests(_ context.Context, files Files) ([]*Manifest, error) {
	var all []*Manifest
	for _, path := range files.Paths {
		names, _ := filepath.Glob(filepath.Join(path, "*.yaml"))
		if names == nil {
			names = []string{path}
		}
		for _, name := range names {
			data, err := os.ReadFile(name)
			if name == "-" {
				data, err = io.ReadAll(files.Stdin)
			}
			if err != nil {
				return nil, err
			}
			decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(data), 4096)
			for {
				var raw json.RawMessage
				if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
					break
				} else if err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
				if all, err = appendObjects(all, raw, name, files.Namespace); err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
			}
		}
	}
	return all, nil
}

func appendObjects(all []*Manifest, raw []byte, file, namespace string) ([]*Manifest, error) {
	if len(raw) == 0 || string(raw) == "null" {
		return all, nil
	}
	var list struct{ Items []json.RawMessage }
	err := json.Unmarshal(raw, &list)
	if err != nil || list.Items != nil {
		for _, item := range list.Items {
			if all, err = appendObjects(all, item, file, namespace); err != nil {
				break
			}
		}
		return all, err
	}
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(raw, nil, nil)
	if runtime.IsNotRegisteredError(err) {
		object, _, err = unstructured.UnstructuredJSONScheme.Decode(raw, nil, nil)
	} else if o, _ := meta.Accessor(object); o != nil && o.GetNamespace() == "" && !clusterScoped[object.GetObjectKind().GroupVersionKind().Kind] {
		if namespace == "" {
			namespace = "default"
		}
		o.SetNamespace(namespace)
	}
	return append(all, &Manifest{Object: object, Origin: Origin{File: file, Line: 1}, json: raw}), err
}

var clusterScoped = map[string]bool{"Node": true, "Namespace": true, "PersistentVolume": true, "StorageClass": true, "PriorityClass": true, "RuntimeClass": true, "CSINode": true, "CSIDriver": true, "VolumeAttachment": true, "MutatingWebhookConfiguration": true}

// ReadSnapshot reads a cluster from files.
func ReadSnapshot(ctx context.Context, files Files) (*Snapshot, error) {
	manifests, err := ReadManifests(ctx, files)
	snapshot := &Snapshot{}
	for _, m := range manifests {
		snapshot.Objects = append(snapshot.Objects, m.Object)
	}
	return snapshot, err
}

// ReadConfig reads a KubeSchedulerConfiguration.
func ReadConfig(path string) (*configv1.KubeSchedulerConfiguration, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config := &configv1.KubeSchedulerConfiguration{}
	return config, yaml.UnmarshalStrict(data, config)
}
