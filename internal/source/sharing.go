package source

import (
	"hash/maphash"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// newSharing returns options, for one goroutine, under which parts with the same text are decoded once.
func newSharing() json.Options {
	// Parts that differ still have most of their maps in common.
	maps := json.JoinUnmarshalers(boundedQuantities, shared[map[string]string](lenient), shared[v1.ResourceList](lenient))
	within := json.JoinOptions(lenient, json.WithUnmarshalers(maps))
	return json.JoinOptions(lenient, json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(decodeTime),
		maps,
		shared[*metav1.LabelSelector](within),
		shared[*v1.Affinity](within),
		shared[[]v1.Container](within),
		shared[[]v1.ContainerStatus](within),
		shared[[]v1.TopologySpreadConstraint](within),
		shared[[]metav1.OwnerReference](lenient),
		shared[[]v1.Toleration](lenient),
		shared[[]v1.Volume](lenient),
		shared[v1.ContainerImage](lenient),
		shared[[]v1.NodeCondition](lenient),
		shared[[]v1.Taint](lenient),
	)))
}

// shared decodes each distinct text of a T once.
func shared[T any](options json.Options) *json.Unmarshalers {
	seen := map[fingerprint]T{}
	return json.UnmarshalFromFunc(func(in *jsontext.Decoder, target *T) error {
		text, err := in.ReadValue()
		if err != nil {
			return err
		}
		key := fingerprintOf(text)
		value, ok := seen[key]
		if !ok {
			fresh := new(T)
			if err := json.Unmarshal(text, fresh, options); err != nil {
				return err
			}
			value, seen[key] = *fresh, *fresh
		}
		*target = value
		return nil
	})
}

// A fingerprint stands for a text, so that the text need not be kept. It has
// 128 bits, seeded afresh in each run, so no two texts will have the same one.
type fingerprint [2]uint64

var fingerprintSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func fingerprintOf(text []byte) fingerprint {
	return fingerprint{maphash.Bytes(fingerprintSeeds[0], text), maphash.Bytes(fingerprintSeeds[1], text)}
}
