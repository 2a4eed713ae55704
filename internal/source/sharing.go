package source

import (
	"hash/maphash"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// newSharing returns options under which parts with the same text are decoded once.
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
	seen := new(interned[T])
	return json.UnmarshalFromFunc(func(in *jsontext.Decoder, target *T) error {
		text, err := in.ReadValue()
		if err != nil {
			return err
		}
		key := fingerprintOf(text)
		value, ok := seen.get(key)
		if !ok {
			fresh := new(T)
			if err := json.Unmarshal(text, fresh, options); err != nil {
				return err
			}
			value = seen.keep(key, *fresh)
		}
		*target = value
		return nil
	})
}

// interned holds one value for each text, for all goroutines.
type interned[T any] struct {
	mu     sync.Mutex
	values map[fingerprint]T
}

func (in *interned[T]) get(key fingerprint) (value T, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	value, ok = in.values[key]
	return value, ok
}

// keep returns the value to use, which is another if another goroutine came first.
func (in *interned[T]) keep(key fingerprint, value T) T {
	in.mu.Lock()
	defer in.mu.Unlock()
	if first, ok := in.values[key]; ok {
		return first
	}
	if in.values == nil {
		in.values = map[fingerprint]T{}
	}
	in.values[key] = value
	return value
}

// A fingerprint stands for a text, so that the text need not be kept. It has
// 128 bits, seeded afresh in each run, so no two texts will have the same one.
type fingerprint [2]uint64

var fingerprintSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func fingerprintOf(text []byte) fingerprint {
	return fingerprint{maphash.Bytes(fingerprintSeeds[0], text), maphash.Bytes(fingerprintSeeds[1], text)}
}
