package rawjson

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const sample = ` { "a": [ {"b": 1, "c": "x\\"}, {"b": null} ], "d\u0065": {"p/q": "\"}", "r": [[]]}, "f": true } `

func TestShape(t *testing.T) {
	shape := NewShape("a{b} de{p/*}")
	kept, _ := shape.Keep(nil, []byte(sample))
	rest, _ := shape.Rest(nil, []byte(sample))
	shape.DropElements(func(element []byte) bool { return string(Get(element, "b")) == "1" }, "a")
	dropped, _ := shape.Keep(nil, []byte(sample))
	var stencil Stencil
	stencil.Cut(rest, NewShape("a{b c}"))
	for got, want := range map[string]string{
		string(kept):    `{"a":[{"b":1},{"b":null}],"d\u0065":{"p/q":"\"}"}}`,
		string(rest):    `{"a":[{"c":"x\\"},{}],"d\u0065":{"r":[[]]},"f":true}`,
		string(dropped): `{"a":[{"b":null}],"d\u0065":{"p/q":"\"}"}}`,

		string(stencil.Text()): `{"a":[{"c":""},{}],"d\u0065":{"r":[[]]},"f":true}`,

		string(Set([]byte(`{"a":{"b":1},"c":2}`), []byte("3"), "a", "x", "y")): `{"a":{"b":1,"x":{"y":3}},"c":2}`,
		string(Set([]byte(`{"a":null}`), []byte("3"), "a", "b")):               `{"a":{"b":3}}`,
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestStencilMatchesOnlyWhatDiffersInItsHoles(t *testing.T) {
	var stencil Stencil
	if stencil.Match(nil) {
		t.Error("an empty stencil matched")
	}
	stencil.Cut([]byte(` {"a": "x", "b": "y", "c": [{"a": ""}]}`), NewShape("a c{a}"))
	for text, want := range map[string][]string{
		` {"a": "", "b": "y", "c": [{"a": "long\"er"}]}`:   {"", `long"er`},
		` {"a": "x", "b": "z", "c": [{"a": ""}]}`:          nil,
		` {"a": "x", "d": "", "b": "y", "c": [{"a": ""}]}`: nil,
		` {"a": null, "b": "y", "c": [{"a": ""}]}`:         nil,
		` {"a": "x", "b": "y", "c": [{"a": ""}, {}]}`:      nil,
		` {"a": "x`: nil,
	} {
		var got []string
		if stencil.Match([]byte(text)) {
			for _, hole := range stencil.Holes() {
				got = append(got, string(hole.Text))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestKeepRefusesBadSyntax(t *testing.T) {
	for _, text := range []string{``, `{`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{"a":1 "b":2}`, `{"a":[1}`, `{a:1}`, `{"a":2b"}`, `{"a":2[}`, `0 `, strings.Repeat(`{"a":`, 1e5)} {
		if got, err := (*Shape)(nil).Keep(nil, []byte(text)); err == nil {
			t.Errorf("read %.20q as %s", text, got)
		}
	}
}

// naiveKeep is Keep on decoded values.
func naiveKeep(s *Shape, value any) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = naiveKeep(s, value[i])
		}
	case map[string]any:
		for name := range value {
			if s == nil {
				break
			} else if inner, kept := s.find([]byte(name)); kept {
				value[name] = naiveKeep(inner, value[name])
			} else {
				delete(value, name)
			}
		}
	}
	return value
}

func FuzzAgreesWithDecoder(f *testing.F) {
	f.Add(sample)
	shape := NewShape("a{b} de{p/*} f")
	f.Fuzz(func(t *testing.T, text string) {
		data := []byte(text)
		kept, err := shape.Keep(nil, data)
		if err == nil { // even if the text is not JSON
			var stencil Stencil
			for _, object := range [][]byte{kept, data} {
				if stencil.Cut(object, shape); !stencil.Match(object) {
					t.Errorf("%s does not match its own stencil", object)
				}
			}
			Set(slices.Clone(kept), []byte("1"), "de", "p/x", "y")
		}
		_, _ = shape.Rest(nil, data)
		_, _ = Elements(data)
		member := Get(data, "a")

		var whole map[string]any
		if !jsontext.Value(data).IsValid() || json.Unmarshal(data, &whole) != nil || whole == nil || strings.Count(text, "[")+strings.Count(text, "{") > MaxDepth {
			return
		}
		if end := End(data, SkipSpace(data, 0)); end != len(strings.TrimRight(text, " \t\r\n")) {
			t.Errorf("End is %d", end)
		}
		var got any
		if _, present := whole["a"]; present != (json.Unmarshal(member, &got) == nil) || !reflect.DeepEqual(got, whole["a"]) {
			t.Errorf("Get gave %s", member)
		}
		if got = nil; err != nil || json.Unmarshal(kept, &got) != nil || !reflect.DeepEqual(got, naiveKeep(shape, whole)) {
			t.Errorf("Keep gave %s, %v", kept, err)
		}
	})
}

func TestEndAgreesWithAScanOfBytes(t *testing.T) {
	scan := func(data []byte) int {
		for i, depth, quoted := 0, 0, false; i < len(data); i++ {
			switch c := data[i]; {
			case c == '"':
				quoted = !quoted
			case quoted && c == '\\':
				i++
			case quoted:
			case c == '{' || c == '[':
				depth++
			case c == '}' || c == ']':
				if depth--; depth == 0 {
					return i + 1
				}
			}
		}
		return -1
	}
	const alphabet = "{[]}\"\"\\|zZ~^ \n\x02\x3b\xdb\xfd\xa2\xdcaaaaaaaa"
	dice := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		data := []byte("{[[")[:1+dice.IntN(3)]
		for range dice.IntN(80) {
			data = append(data, alphabet[dice.IntN(len(alphabet))])
		}
		if got, want := End(data, 0), scan(data); got != want {
			t.Fatalf("%q ends at %d, not %d", data, want, got)
		}
	}
}

func TestInternedKeepsTheFirstValueOfEachText(t *testing.T) {
	var in Interned[int]
	const texts = 1000
	for n := range 2 * texts {
		key := FingerprintOf([]byte(strconv.Itoa(n % texts)))
		if _, known := in.Get(key); known != (n >= texts) || in.Keep(key, n) != n%texts {
			t.Fatalf("at %d, known is %t and the value %d", n, known, in.Keep(key, n))
		}
	}
}
