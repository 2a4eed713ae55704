package rawjson

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "k8s.io/api/core/v1"
)

const samplePod = `{"kind":"Pod","metadata":{"name":"a\u00e9\"","labels":{"a":"b","c":"é"},"annotations":{},"creationTimestamp":"2026-01-01T00:00:00Z"},` +
	`"spec":{"priority":-10,"hostNetwork":true,"tolerations":[],"volumes":[{"name":"v","emptyDir":{}},null],"affinity":null,` +
	`"containers":[{"name":"a","ports":[{"containerPort":80}],"resources":{"requests":{"cpu":"1"}}},{"name":"b"}]}}`

// mangled changes a byte or two of a text, mostly to those that mean something in JSON.
func mangled(dice *rand.Rand, text string) []byte {
	const choices = "\"\\{}[],:0a9n \n\xff"
	out := []byte(text)
	for range dice.IntN(3) {
		at := dice.IntN(len(out))
		out = append(append(out[:at:at], choices[dice.IntN(len(choices)):][:dice.IntN(2)]...), out[at+dice.IntN(2):]...)
	}
	return out
}

func TestDecoderAgreesWithTheLibrary(t *testing.T) {
	options := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	d := Decoder{Codec: NewCodec(options)}
	Share[map[string]string](d.Codec)
	Share[[]v1.Container](d.Codec)
	check := func(text []byte) {
		var want, got v1.Pod
		wantErr, gotErr := json.Unmarshal(text, &want, options), d.Decode(text, &got)
		if (wantErr == nil) != (gotErr == nil) || wantErr == nil && !reflect.DeepEqual(want, got) {
			t.Fatalf("%s:\n got %v, %v\nwant %v, %v", text, &got, gotErr, &want, wantErr)
		}
	}
	check([]byte(`{"spec":{"nodeName":"a"},"spec":{"nodeSelector":{"a":"b"},"nodeSelector":{"c":"d"}}}`))
	check([]byte(`{"spec":{"priority":3000000000}}`))
	dice := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		check(mangled(dice, samplePod))
	}
	check([]byte(samplePod))
	if d.read(d.reader(reflect.TypeFor[v1.Pod]()), 0, reflect.ValueOf(new(v1.Pod)).Elem()) < 0 {
		t.Error("an ordinary pod was left to the library")
	}
}

func TestEndLikeIsEndOrGivesUp(t *testing.T) {
	dice, found := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		data := append(mangled(dice, samplePod), `,{"a":"}"}]`...)
		if end := EndLike(data, []byte(samplePod)); end >= 0 {
			if found++; end != End(data, 0) {
				t.Fatalf("%s ends at %d, not %d", data, End(data, 0), end)
			}
		}
	}
	if found < 10_000 {
		t.Errorf("only %d were recognised", found)
	}
}
