package source

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// newCodec returns one under which the parts that objects tend to have in common are decoded once, and shared.
func newCodec() *rawjson.Codec {
	c := rawjson.NewCodec(lenient)
	rawjson.ParseWith(c, parseTime)
	rawjson.Share[*intstr.IntOrString](c)
	rawjson.Share[map[string]string](c)
	rawjson.Share[v1.ResourceList](c)
	rawjson.Share[[]v1.ContainerPort](c)
	rawjson.Share[[]v1.Container](c)
	rawjson.Share[[]v1.ContainerStatus](c)
	rawjson.Share[[]v1.Toleration](c)
	rawjson.Share[[]v1.Volume](c)
	rawjson.Share[*v1.Affinity](c)
	rawjson.Share[[]v1.TopologySpreadConstraint](c)
	rawjson.Share[v1.ContainerImage](c)
	rawjson.Share[[]v1.ContainerImage](c)
	rawjson.Share[[]v1.NodeCondition](c)
	rawjson.Share[[]v1.Taint](c)
	return c
}

// parseTime is several times quicker than the type's own method.
func parseTime(text []byte, target *metav1.Time) error {
	err := target.UnmarshalText(text)
	target.Time = target.UTC()
	return err
}
