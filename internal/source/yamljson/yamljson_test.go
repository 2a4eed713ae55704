package yamljson

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// common is YAML that must not need the slow parser.
var common = []string{
	"", "# only a comment\n",
	"a: 1\nb:\n  c: [x, {d: 'e''f'}, ]\n  e: {}\nf:\n- g: ~\n  h:\n  - - 1\n    - -2\n-\n- yes # why\n",
	"uid: 0b9f1c2e-1111-2222-3333-444455556666\nip: 10.0.0.1\ncpu: 100m\nhash: 7c5ddbdf54\nat: 2026-01-02T03:04:05Z\n",
	"message: one line\n  folded onto another\n\n  and a third\nnext: 'also\n  folded'\n",
	"a: \"tab\\t \\\n  \\ joined \\u00e9 é\"\n",
	"keep: |+\n  a\n\n   b\n\nclip: |\n  {\"a\":1}\n  # no comment\n\nstrip: |-\n  a\n# comment\n",
	"f:spec:\n  .: {}\n  k:{\"name\":\"app\"}:\n    f:image: {}\n",
	"{\n  kind: \"List\",\n  items: [{\n    a: 1, # KYAML\n  }],\n}\n",
	"a: &id001\n  b: &x 1\nc: *id001\nd: [*x, &y {e: f}, *y]\n",
	"  args:\n  - --flag=a:b\n  - http://x/#y\n  - :8080\n  - \"\\U0001F680\"\n",
}

var unusual = []string{
	"a: 0644\nb: 1e3\nc: 0x1F\nd: 1_000\ne: 1.50\n1: one\nno: key\n",
	"base: &b {x: 1, y: 2}\nmerged:\n  <<: *b\n  y: 3\n",
	"a: >-\n  folded\n  text\nb: !!str 1\n? long\n: key\n",
	"a:\t1\r\nb: 2\r\n", "\uFEFFa: 1", "a: 1\na: 2\n",
}

func requireSameAsKubectl(t interface{ Fatalf(string, ...any) }, document string, got []byte) {
	want, err := yaml.YAMLToJSON([]byte(document))
	if err != nil {
		t.Fatalf("read %q as %s, but kubectl refuses it: %v", document, got, err)
	}
	var gotValue, wantValue any
	if err := errors.Join(json.Unmarshal(got, &gotValue), json.Unmarshal(want, &wantValue)); err != nil || !reflect.DeepEqual(gotValue, wantValue) {
		t.Fatalf("read %q as %s, want %s (%v)", document, got, want, err)
	}
}

func TestToJSON(t *testing.T) {
	for _, document := range append(unusual, common...) {
		got, _, err := ToJSON(nil, []byte(document))
		if err != nil {
			t.Fatalf("%q: %v", document, err)
		}
		requireSameAsKubectl(t, document, got)
	}
	for _, document := range common[1:] {
		if _, ok := transcribe(nil, []byte(document)); !ok {
			t.Errorf("%q was left to the parser", document)
		}
	}
}

func TestErrors(t *testing.T) {
	bomb := "a0: &a0 " + strings.Repeat("x", 1<<10) + "\n"
	for _, level := range []string{"01", "12", "23", "34", "45", "56", "67", "78"} {
		bomb += "a" + level[1:] + ": &a" + level[1:] + " [" + strings.Repeat("*a"+level[:1]+",", 9) + "]\n"
	}
	for _, c := range []struct {
		document, cause string
		line            int
	}{
		{"a:\n  b: 1\n c: 2\n", "did not find expected key", 3},
		{"a: 1\nb: c: d\n", "mapping values are not allowed", 2},
		{"a:\n\tb: 1\n", "cannot start any token", 2},
		{"{a: 1}\n{b: 2}\n", "document start", 2},
		{"a: {{ .Values.a }}\n", "never rendered", 0},
		{"a: !!int hunter2\n", "does not fit its !!tag", 0},
		{bomb, "alias", 0},
		{strings.Repeat("[", 20000), "depth", 0},
	} {
		_, _, err := ToJSON(nil, []byte(c.document))
		if got, _ := errors.AsType[*Error](err); got == nil || got.Line != c.line || !strings.Contains(got.Cause, c.cause) {
			t.Errorf("%.40q: got %#v, want %q at line %d", c.document, got, c.cause, c.line)
		}
	}
}

func TestDuplicates(t *testing.T) {
	_, got, err := ToJSON(nil, []byte("a: &a {x: 1}\nb:\n  <<: *a\n  x: 2\n  z: 1\n  z: 2\n"))
	if want := []Duplicate{{Key: "z", First: 5, Line: 6}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func FuzzTranscriberAgreesWithParser(f *testing.F) {
	for _, document := range append(unusual, common...) {
		f.Add(document)
	}
	f.Fuzz(func(t *testing.T, document string) {
		if got, ok := transcribe(nil, []byte(document)); ok {
			requireSameAsKubectl(t, document, got)
		}
	})
}

// Byte mutations seldom make valid YAML. Joining its tokens at random often does.
func FuzzTranscriberOnTokens(f *testing.F) {
	tokens := []string{
		"\n", "\n", "\n ", "\n  ", "\n    ", " ", "- ", "-", "a: ", "b:", "c: ", ": ", ":", "x", "1", "0", ".", "e", "on", "~", "_", "+",
		"'", "\"", "\\", "[", "]", "{", "}", ",", " #", "#", "|\n", "|-\n", "|+\n", "&a ", "&b", "*a", "*b", "?", "<<", "%", "0b", "=",
	}
	f.Add([]byte{8, 13, 3, 13, 0, 9, 1, 6, 14})
	f.Fuzz(func(t *testing.T, choices []byte) {
		var document []byte
		for _, choice := range choices {
			document = append(document, tokens[int(choice)%len(tokens)]...)
		}
		document = append(document, '\n')
		if got, ok := transcribe(nil, document); ok {
			requireSameAsKubectl(t, string(document), got)
		}
	})
}

func TestAppendItemRoundTrips(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[01ex.:_ a-]{0,5}`), rapid.SampledFrom([]string{"no", "null", "1e3", "<<", "12:30"}))
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		if depth == 0 {
			return rapid.OneOf(text.AsAny(), rapid.Int32().AsAny(), rapid.Bool().AsAny())
		}
		inner := value(depth - 1)
		return rapid.OneOf(inner, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(text, inner, 0, 3).AsAny())
	}
	values := value(4)
	for seed := range 500 {
		want, _ := json.Marshal(values.Example(seed))
		document, err := AppendItem(nil, want)
		if err != nil {
			t.Fatal(err)
		}
		requireSameAsKubectl(t, string(document), []byte("["+string(want)+"]"))
	}
}
