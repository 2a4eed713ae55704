package why

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/answer"
)

// A difference is one change to a JSON object, written for a program and for a person.
type difference struct {
	operations []answer.Operation
	hunks      []hunk
	// defaulted says that the object has been through defaulting, so the user's own copy may lack parts of it.
	defaulted bool
}

// A hunk is the values that go and come under one field.
type hunk struct {
	answer.Hunk
	at             string // the first of them, for its line
	removed, added []json.RawMessage
}

// A location is a place in a JSON object.
type location struct {
	pointer, field string
	parent         string // its field
	key            string // "" in a list
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (l location) member(key string) location {
	field := strings.TrimPrefix(l.field+"."+key, ".")
	if strings.ContainsAny(key, "./") {
		field = l.field + "[" + key + "]"
	}
	return location{l.pointer + "/" + pointerEscapes.Replace(key), field, l.field, key}
}

func (l location) element(index string) location {
	return location{l.pointer + "/" + index, l.field + "[" + index + "]", l.field, ""}
}

// differenceOf returns what turns before into after, written against given. All
// three are one object: given as the user spelt it, the others as Go does.
func differenceOf(given, before, after json.RawMessage, defaulted bool) difference {
	d := difference{defaulted: defaulted}
	d.compare(location{}, given, before, after)
	return d
}

func (d *difference) compare(l location, given, before, after json.RawMessage) {
	switch {
	case bytes.Equal(before, after), after == nil && given == nil:
	case after == nil:
		d.record("remove", l, given, nil)
	case given == nil || string(given) == "null":
		d.record("add", l, nil, after)
	case d.defaulted && slices.Contains([]string{"strategy", "updateStrategy", "tolerations"}, l.key):
		d.record("add", l, given, after) // whole, so that it applies whether or not the defaults are there
	case given[0] == '{' && after[0] == '{':
		g, b, a := members(given), members(before), members(after)
		keys := slices.AppendSeq(slices.Collect(maps.Keys(b)), maps.Keys(a))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			d.compare(l.member(key), g[key], b[key], a[key])
		}
	case given[0] == '[' && bytes.HasPrefix(after, []byte("[{")):
		d.compareLists(l, given, elements(before), after)
	default:
		d.record("replace", l, given, after)
	}
}

func (d *difference) compareLists(l location, givenList json.RawMessage, before []json.RawMessage, afterList json.RawMessage) {
	given, after := elements(givenList), elements(afterList)
	equal := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
	same := 0
	for same < min(len(before), len(after)) && equal(before[same], after[same]) {
		same++
	}
	switch {
	case len(before) == len(after):
		for i := range after {
			d.compare(l.element(strconv.Itoa(i)), given[i], before[i], after[i])
		}
	case same == len(before):
		for _, added := range after[same:] {
			d.record("add", l.element("-"), nil, added)
		}
	case slices.EqualFunc(before[same+1:], after[same:], equal):
		d.record("remove", l.element(strconv.Itoa(same)), given[same], nil)
	default:
		d.record("replace", l, givenList, afterList)
	}
}

func (d *difference) record(op string, l location, old, value json.RawMessage) {
	d.operations = append(d.operations, answer.Operation{Op: op, Path: l.pointer, Value: []byte(value)})
	if n := len(d.hunks); n == 0 || d.hunks[n-1].Field != l.parent {
		d.hunks = append(d.hunks, hunk{Hunk: answer.Hunk{Field: l.parent}, at: strings.TrimSuffix(l.field, "[-]")})
	}
	h := &d.hunks[len(d.hunks)-1]
	if old != nil {
		h.removed = append(h.removed, l.wrap(old))
	}
	if value != nil {
		h.added = append(h.added, l.wrap(value))
	}
}

// wrap puts a value alone in its parent.
func (l location) wrap(value json.RawMessage) json.RawMessage {
	if l.key == "" {
		return slices.Concat([]byte("["), value, []byte("]"))
	}
	return slices.Concat([]byte("{"), *quoted(l.key), []byte(":"), value, []byte("}"))
}

func (h hunk) render() answer.Hunk {
	for _, value := range h.removed {
		h.Removed = append(h.Removed, yamlLines(value)...)
	}
	for _, value := range h.added {
		h.Added = append(h.Added, yamlLines(value)...)
	}
	return h.Hunk
}

func yamlLines(value []byte) []string {
	text, _ := yaml.JSONToYAML(value) // valid JSON always converts
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

// members is empty for anything but an object.
func members(value json.RawMessage) (m map[string]json.RawMessage) {
	_ = json.Unmarshal(value, &m)
	return m
}

// elements is empty for anything but a list.
func elements(value json.RawMessage) (list []json.RawMessage) {
	_ = json.Unmarshal(value, &list)
	return list
}

// withoutBlanks removes what Go writes for the structs of a new object that were left unset.
func withoutBlanks(object []byte) []byte {
	top := members(object)
	if status := members(top["status"]); len(status) == 0 {
		delete(top, "status")
	} else {
		delete(status, "nodeInfo")
		delete(status, "daemonEndpoints")
		top["status"], _ = json.Marshal(status)
	}
	text, _ := json.Marshal(top) // made of valid parts
	return text
}
