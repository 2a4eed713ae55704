// Package yamljson converts between YAML and JSON with the meaning that kubectl
// gives YAML: version 1.1, where "on" is a boolean and 0644 is octal.
//
// A general YAML parser reads a cluster dump at a few megabytes a second. So the
// plain YAML that programs and most people write is transcribed directly, and
// any document that holds something else, mistakes included, goes to the parser.
package yamljson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync"

	yaml2 "go.yaml.in/yaml/v2"
	yaml3 "go.yaml.in/yaml/v3"
)

// maxExpansion is how many times larger than its source, beyond expansionSlack
// bytes, aliases may make a document.
const (
	maxExpansion   = 100
	expansionSlack = 4 << 20
)

// maxParsed bounds the values of a document that goes to the parser, which
// takes hundreds of bytes for each. Those over largeParsed go one at a time.
const (
	maxParsed   = 2_000_000
	largeParsed = 100_000
)

var parsingLarge sync.Mutex

// An Error is a fault in a document.
type Error struct {
	Line     int // from 1; 0 if unknown
	Cause    string
	TooLarge bool // rather than invalid
}

func (e *Error) Error() string { return e.Cause }

// A Duplicate is a key that a mapping repeats. The last value wins, as in kubectl.
type Duplicate struct {
	Key         string
	First, Line int
	TopLevel    bool
}

// ToJSON appends one YAML document to dst as compact JSON. An empty document is null.
func ToJSON(dst, document []byte) ([]byte, []Duplicate, error) {
	if bytes.IndexByte(document, '\r') >= 0 {
		document = bytes.ReplaceAll(document, []byte("\r\n"), []byte("\n"))
	}
	if out, ok := transcribe(dst, document); ok {
		return out, nil, nil
	}
	values := 0
	for _, separator := range []string{"\n", ",", "[", "{", ": ", "- "} {
		values += bytes.Count(document, []byte(separator))
	}
	if values > maxParsed {
		return nil, nil, &Error{TooLarge: true, Cause: "this document is over the limit of 2,000,000 keys and values for YAML that is faulty or unusual: split it, or write it as JSON"}
	}
	if values > largeParsed {
		parsingLarge.Lock()
		defer parsingLarge.Unlock()
	}
	document = bytes.ReplaceAll(document, []byte("\n\uFEFF"), []byte("\n")) // from joined files
	out, duplicates, err := parse(bytes.ToValidUTF8(document, []byte("\uFFFD")))
	return append(dst, out...), duplicates, err
}

func parse(document []byte) ([]byte, []Duplicate, error) {
	var duplicates []Duplicate
	value, err := decode(document, true)
	if _, repeats := errors.AsType[*yaml2.TypeError](err); repeats {
		// Strict decoding also objects to overriding a merged key, which is fine.
		var root yaml3.Node
		if yaml3.Unmarshal(document, &root) == nil {
			duplicates = appendDuplicates(nil, root.Content[0], true)
		}
		value, err = decode(document, false)
	}
	if err != nil {
		return nil, nil, locate(err, document)
	}
	budget := maxExpansion*len(document) + expansionSlack
	if value = withStringKeys(value, &budget); budget < 0 {
		return nil, nil, &Error{TooLarge: true, Cause: fmt.Sprintf("aliases make the document over %d times larger", maxExpansion)}
	}
	out, err := json.Marshal(value)
	if err != nil {
		return nil, nil, &Error{Cause: "JSON has no .inf or .nan: put the value in quotes"}
	}
	return out, duplicates, nil
}

func decode(document []byte, strict bool) (value any, err error) {
	decoder := yaml2.NewDecoder(bytes.NewReader(document))
	decoder.SetStrict(strict)
	if err = decoder.Decode(&value); err == nil {
		// The parser stops at the end of the first value. What follows must not be lost in silence.
		if err = decoder.Decode(new(any)); err == nil {
			err = errors.New("this holds more than one document")
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return value, err
}

// withStringKeys makes a decoded value fit for JSON, and takes its size from budget.
func withStringKeys(value any, budget *int) any {
	switch value := value.(type) {
	case map[any]any:
		object := make(map[string]any, len(value))
		for key, member := range value {
			name := fmt.Sprint(key)
			*budget -= len(name)
			object[name] = withStringKeys(member, budget)
		}
		return object
	case []any:
		for i, element := range value {
			value[i] = withStringKeys(element, budget)
		}
	case string:
		*budget -= len(value)
	}
	return value
}

func appendDuplicates(found []Duplicate, node *yaml3.Node, topLevel bool) []Duplicate {
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind != yaml3.MappingNode || i%2 == 1 {
			found = appendDuplicates(found, child, false)
		} else if first, seen := lines[child.Value]; seen && child.Value != "<<" {
			found = append(found, Duplicate{Key: child.Value, First: first, Line: child.Line, TopLevel: topLevel})
		} else {
			lines[child.Value] = child.Line
		}
	}
	return found
}

// locate takes the line out of the parser's message.
func locate(err error, document []byte) *Error {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause := parts[2]
	alias := regexp.MustCompile(`^(?:unknown )?anchor '(.*)'`).FindStringSubmatch(cause)
	switch {
	case regexp.MustCompile(`^did not find expected (key|node|<document|',' or|'-')`).MatchString(cause):
		line++ // the parser counts from 0 where its scanner counts from 1
	case regexp.MustCompile(`^invalid map key`).MatchString(cause):
		cause = "a mapping is used as a key, as happens with a {{ template }} that was never rendered"
	case alias != nil:
		// The parser would quote the name, which may be a password that starts with an asterisk.
		before, _, _ := bytes.Cut(document, []byte("*"+alias[1]))
		line, cause = 1+bytes.Count(before, []byte("\n")), "an alias refers to no anchor before it: put a value that starts with * in quotes"
	case regexp.MustCompile(`^cannot decode`).MatchString(cause):
		cause = "a value does not fit its !!tag" // the parser would quote the value, which may be secret
	}
	return &Error{Line: line, Cause: cause}
}
