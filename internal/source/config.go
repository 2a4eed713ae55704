package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// ReadConfig reads a KubeSchedulerConfiguration, as strictly as kube-scheduler does.
func ReadConfig(path string) (*configv1.KubeSchedulerConfiguration, error) {
	p := newPipeline(func() decoder[*configv1.KubeSchedulerConfiguration] { return configDecoder{} }, false)
	batches, err := readFiles(context.Background(), Files{Paths: []string{path}}, p)
	if err != nil {
		return nil, err
	}
	configs := slices.Concat(batches...)
	if len(configs) != 1 {
		return nil, fmt.Errorf("%s must hold one KubeSchedulerConfiguration, but has %d", path, len(configs))
	}
	return configs[0], nil
}

type configDecoder struct{}

func (configDecoder) accepts(text []byte) bool { return jsontext.Value(text).IsValid() }

func (configDecoder) decode(dst []*configv1.KubeSchedulerConfiguration, o *item) ([]*configv1.KubeSchedulerConfiguration, []*Error) {
	if want := (typeMeta{configv1.SchemeGroupVersion.String(), "KubeSchedulerConfiguration"}); o.typeMeta != want {
		return dst, []*Error{o.fault("apiVersion", fmt.Sprintf("its kind is %s, of %s", o.kind, o.apiVersion), fmt.Sprintf("--config takes a %s %s", want.apiVersion, want.kind))}
	}
	config := &configv1.KubeSchedulerConfiguration{}
	if err := json.Unmarshal(o.json, config, strict); err != nil {
		return dst, []*Error{explain(o, config, err)}
	}
	return append(dst, config), nil
}
