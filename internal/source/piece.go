package source

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
	"github.com/berth-scheduler/berth/internal/source/yamljson"
)

// A piece is a stretch of input that can be decoded by itself: a document, or one item of a list.
type piece struct {
	object.Origin // of the first byte
	text          []byte
	isJSON        bool
	list          *list // the list that it was cut from, if any

	parse sync.Once
	tree  *yaml.Node // parsed only if someone asks for a line
}

// A list is what is known of a list while its items are cut from it.
type list struct {
	// Items may leave their type to the list's, as in a PodList. The list may
	// state that before them, or after: envelope is set only once it has ended.
	before   typeMeta
	envelope []byte // the list as JSON, without its items
}

type typeMeta struct{ apiVersion, kind string }

func typeOf(object []byte) typeMeta {
	return typeMeta{string(rawjson.Text(rawjson.Get(object, "apiVersion"))), string(rawjson.Text(rawjson.Get(object, "kind")))}
}

// A typeReader is typeOf for objects that mostly start as the one before did, with the same type.
type typeReader struct {
	head []byte // of the last that did not, up to the end of its type
	last typeMeta
}

func (r *typeReader) typeOf(object []byte) typeMeta {
	if len(r.head) == 0 || !bytes.HasPrefix(object, r.head) {
		r.head = append(r.head[:0], rawjson.Through(object, "apiVersion", "kind")...)
		r.last = typeOf(object)
	}
	return r.last
}

// ofItems returns the type that a list of type t gives its items, if any.
func (t typeMeta) ofItems() typeMeta {
	if kind := strings.TrimSuffix(t.kind, "List"); kind != "" && t.apiVersion != "" {
		return typeMeta{t.apiVersion, kind}
	}
	return typeMeta{}
}

func (t typeMeta) groupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.apiVersion, t.kind)
}

// toJSON appends the piece to dst as JSON, reading it as YAML.
func (p *piece) toJSON(dst []byte) (out []byte, warnings []string, fault *Error) {
	out, duplicates, err := yamljson.ToJSON(dst, p.text)
	if bad, ok := errors.AsType[*yamljson.Error](err); ok {
		return nil, nil, p.syntaxFault(bad)
	}
	for _, d := range duplicates {
		at := p.lineWithin(d.Line)
		cause := fmt.Sprintf("%s is already set on line %d", withoutValue(d.Key), p.lineWithin(d.First).Line)
		if d.TopLevel && d.Key == "metadata" {
			return nil, nil, &Error{Origin: at, Cause: cause, Help: `put a line of "---" between objects`}
		}
		if len(warnings) < maxFaults {
			warnings = append(warnings, fmt.Sprintf("%s: %s; the last value counts", at, cause))
		}
	}
	return out, warnings, nil
}

// quotedInput matches the characters that the JSON parser quotes, which may be part of a secret.
var quotedInput = regexp.MustCompile("(invalid (?:character|escape sequence|surrogate pair)) (?:'.+?'|`.*`|\".*\")")

func (p *piece) syntaxFault(bad *yamljson.Error) *Error {
	if p.isJSON {
		_, err := jsontext.NewDecoder(bytes.NewBuffer(p.text)).ReadValue()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			line := 1 + bytes.Count(p.text[:syntax.ByteOffset], []byte("\n"))
			return &Error{Origin: p.lineWithin(line), Cause: "invalid JSON: " + quotedInput.ReplaceAllString(syntax.Err.Error(), "$1")}
		}
	}
	fault := &Error{Origin: p.lineWithin(max(bad.Line, 1)), Cause: "invalid YAML: " + bad.Cause}
	switch {
	case bad.TooLarge:
		fault.Cause = bad.Cause
	case bytes.Contains(p.text, []byte("{{")):
		fault.Help = "if this is a Helm chart, render it first: helm template CHART | berth plan -f -"
	case bytes.Contains(p.text, []byte("\u00A0")):
		fault.Help = "replace the no-break spaces (U+00A0) that come with text copied from a web page"
	case bytes.HasPrefix(p.text, []byte("```")), bytes.Contains(p.text, []byte("\n```")):
		fault.Help = "remove the Markdown fence"
	case bytes.HasPrefix(p.text, []byte("//")):
		fault.Help = "comments start with #"
	case bytes.Contains(p.text, []byte("\t")):
		fault.Help = "indent with spaces, not tabs"
	case strings.HasPrefix(bad.Cause, "did not find expected key"), strings.HasPrefix(bad.Cause, "mapping values"):
		fault.Help = "check the indentation of this line and the one before"
	}
	return fault
}

// lineWithin returns the origin of the piece's nth line.
func (p *piece) lineWithin(n int) object.Origin {
	at := p.Origin
	at.Line += n - 1
	return at
}

// start returns the origin of the piece's first line that is not blank or a comment.
func (p *piece) start() object.Origin {
	at := p.Origin
	for line := range bytes.Lines(p.text) {
		if !isBlank(line) {
			return at
		}
		at.Line++
	}
	return p.Origin
}

// locate returns the origin of a field, or of its nearest ancestor that the text spells out.
func (p *piece) locate(path string) object.Origin {
	at := p.start()
	if path == "" || len(p.text) > maxLocated {
		return at
	}
	p.parse.Do(func() {
		p.tree = new(yaml.Node)
		_ = yaml.Unmarshal(p.text, p.tree) // without a tree, the start is the nearest line
	})
	if len(p.tree.Content) == 0 {
		return at
	}
	for node := p.tree.Content[0]; path != ""; {
		var label *yaml.Node
		if label, node, path = descend(node, strings.TrimPrefix(path, ".")); node == nil {
			break
		}
		at = p.lineWithin(label.Line)
	}
	return at
}

// descend takes the first step of path. Keys may hold dots, so the longest that fits wins.
func descend(node *yaml.Node, path string) (label, child *yaml.Node, rest string) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Kind == yaml.SequenceNode {
		index, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i], rest
		}
		return nil, nil, ""
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Value == "<<" && child == nil {
			label, child, rest = descend(value, path)
		}
		after, ok := strings.CutPrefix(path, "["+key.Value+"]")
		if !ok {
			after, ok = strings.CutPrefix(path, key.Value)
		}
		if ok && key.Value != "" && (after == "" || after[0] == '.' || after[0] == '[') && (child == nil || len(after) <= len(rest)) {
			label, child, rest = key, value, after
		}
	}
	return label, child, rest
}

// An item is the JSON of one Kubernetes object, and where that came from.
type item struct {
	typeMeta
	json  []byte
	piece *piece
	path  string // within the piece, if that is a whole list: "items[3]"
}

func (o *item) locate(path string) object.Origin {
	return o.piece.locate(strings.Trim(o.path+"."+path, "."))
}

func (o *item) fault(path, cause, help string) *Error {
	return &Error{Origin: o.locate(path), Cause: o.subject() + cause, Help: help}
}

// subject starts a message about the object.
func (o *item) subject() string {
	if name := rawjson.Text(rawjson.Get(o.json, "metadata", "name")); len(name) > 0 && o.kind != "" {
		return fmt.Sprintf("%s/%s: ", o.kind, name)
	}
	return ""
}
