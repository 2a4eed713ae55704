// Package rawjson finds, replaces and drops parts of JSON text without decoding it.
//
// Most of a cluster dump is text that placement never reads. This package steps
// over it a word at a time, checking only that strings close and brackets
// balance, and decodes only what is kept.
package rawjson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrSyntax reports text that is not JSON, or is nested too deeply.
var ErrSyntax = errors.New("invalid JSON")

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// SkipSpace returns the offset of the first byte from i on that is not white space.
func SkipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' {
		i = skipIndent(data, i+1)
	}
	return i
}

// skipIndent steps over spaces, though it may stop early near the end of data.
func skipIndent(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if other := binary.LittleEndian.Uint64(data[i:]) ^ ones*' '; other != 0 {
			return i + bits.TrailingZeros64(other)/8
		}
	}
	return i
}

// stringEnd returns the offset after the string that opens at i, or -1.
func stringEnd(data []byte, i int) int {
	for i++; i < len(data); {
		if i+8 <= len(data) {
			word := binary.LittleEndian.Uint64(data[i:])
			quotes, escapes := word^ones*'"', word^ones*'\\'
			found := ((quotes-ones)&^quotes | (escapes-ones)&^escapes) & highs
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch data[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
		i++
	}
	return -1
}

// plainEnd returns the offset, from i on, of the first quote, backslash or byte that is not printable ASCII.
func plainEnd(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		if found := (word | (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] < 0x80 && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// EndLike is a quick way to find the end of an object or array that starts data, given another that is likely
// to differ only within its strings and numbers. It returns -1 if the two do not have the same punctuation.
func EndLike(data, like []byte) int {
	for i, j := 0, 0; len(like) > 0; {
		same := commonPrefix(data[i:], like[j:])
		if i, j = i+same, j+same; j == len(like) {
			return i
		}
		if same == 0 || data[i-1] == '\\' {
			break
		}
		for i < len(data) && !punctuation[data[i]] {
			i++
		}
		for !punctuation[like[j]] {
			j++
		}
	}
	return -1
}

var punctuation = [256]bool{'"': true, '\\': true, '{': true, '}': true, '[': true, ']': true}

func commonPrefix(a, b []byte) (n int) {
	const block = 64
	limit := min(len(a), len(b))
	for n+block <= limit && *(*[block]byte)(a[n:]) == *(*[block]byte)(b[n:]) {
		n += block
	}
	for ; n+8 <= limit; n += 8 {
		if differ := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differ != 0 {
			return n + bits.TrailingZeros64(differ)/8
		}
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

// End returns the offset after the value that starts at i, or -1 if data ends
// first. It returns i if no value starts there.
func End(data []byte, i int) int {
	if i >= len(data) {
		return -1
	}
	switch data[i] {
	case '"':
		return stringEnd(data, i)
	case '{', '[':
		return collectionEnd(data, i)
	}
	for ; i < len(data); i++ {
		if c := data[i]; c <= ' ' || c == ',' || c == '"' || c|0x20 == '{' || c|0x20 == '}' { // or [ or ]
			return i
		}
	}
	return -1
}

func collectionEnd(data []byte, i int) int {
	for depth := 0; uint(i) < uint(len(data)); {
		switch c := data[i]; {
		case c == '"':
			i = stringEnd(data, i)
		case c == '\n':
			i = skipIndent(data, i+1)
		case c|0x20 == '{': // or [
			depth++
			i++
		case c|0x20 == '}': // or ]
			i++
			if depth--; depth == 0 {
				return i
			}
		default:
			i++
		}
	}
	return -1
}

// A cursor walks the members of an object or the elements of an array.
type cursor struct {
	data   []byte
	at     int // the caller moves this past each value
	closer byte
	begun  bool
	failed bool
	name   []byte // the current member's, in its quotes
	key    []byte // and without them
}

var startsValue = [256]bool{'"': true, '{': true, '[': true, 't': true, 'f': true, 'n': true, '0': true, '1': true, '2': true, '3': true, '4': true, '5': true, '6': true, '7': true, '8': true, '9': true}

// enter starts on the object or array at i.
func enter(data []byte, i int) cursor {
	return cursor{data: data, at: i + 1, closer: data[i] + 2} // in ASCII, '['+2 is ']' and '{'+2 is '}'
}

// next moves to the start of the next value, or else past the closing bracket.
func (c *cursor) next() bool {
	if c.at < 0 {
		c.failed = true
		return false
	}
	// Most text is compact, and most of its values are members.
	if data, at := c.data, c.at; c.closer == '}' && at+1 < len(data) && (!c.begun || data[at] == ',') {
		if c.begun {
			at++
		}
		if end := plainEnd(data, at+1); data[at] == '"' && end+2 < len(data) && data[end] == '"' && data[end+1] == ':' && startsValue[data[end+2]] {
			c.name, c.at, c.begun = data[at:end+1], end+2, true
			c.key = data[at+1 : end]
			return true
		}
	}
	if c.take(c.closer) {
		return false
	}
	ok := !c.begun || c.take(',')
	c.begun = true
	if ok && c.closer == '}' {
		if ok = c.take('"'); ok {
			end := stringEnd(c.data, c.at-1)
			if ok = end >= 0; ok {
				c.name, c.at = c.data[c.at-1:end], end
				c.key = Text(c.name)
				ok = c.take(':')
			}
		}
	}
	c.at = SkipSpace(c.data, c.at)
	c.failed = !ok || c.at == len(c.data) || c.data[c.at] == c.closer || c.data[c.at] == ','
	return !c.failed
}

func (c *cursor) take(want byte) bool {
	c.at = SkipSpace(c.data, c.at)
	if c.at == len(c.data) || c.data[c.at] != want {
		return false
	}
	c.at++
	return true
}

// Text returns the contents of a JSON string, or nil for any other value.
// The result may share memory with value.
func Text(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // what is invalid comes back as U+FFFD
	return text
}

// Quote returns text as a JSON string.
func Quote[Bytes ~[]byte | ~string](text Bytes) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // what is invalid comes back as U+FFFD
	return quoted
}

// member returns where the named member's value starts in the object at i, or -1.
func member(data []byte, i int, name string) int {
	if i < 0 || i >= len(data) || data[i] != '{' {
		return -1
	}
	for c := enter(data, i); c.next(); c.at = End(data, c.at) {
		if string(c.key) == name {
			return c.at
		}
	}
	return -1
}

// Get returns the value that a path of member names leads to, or nil.
func Get(data []byte, path ...string) []byte {
	i := SkipSpace(data, 0)
	for _, name := range path {
		if i = member(data, i, name); i < 0 {
			return nil
		}
	}
	if end := End(data, i); end > i {
		return data[i:end]
	}
	return nil
}

// Through returns an object's text up to the end of the last of some members, or nil unless it has a string for each.
func Through(object []byte, names ...string) []byte {
	last := 0
	for _, name := range names {
		start := member(object, SkipSpace(object, 0), name)
		if start < 0 || object[start] != '"' {
			return nil
		}
		last = max(last, stringEnd(object, start))
	}
	return object[:last]
}

// Set puts value at the end of path in object, which must come from Shape.Keep,
// and makes any objects that are missing on the way. Like append, it may reuse object's memory.
func Set(object, value []byte, path ...string) []byte {
	start := 0
	for ; len(path) > 0; path = path[1:] {
		next := member(object, start, path[0])
		if next < 0 {
			break
		}
		start = next
	}
	end := End(object, start)
	if len(path) == 0 {
		return slices.Replace(object, start, end, value...)
	}
	// The new text is put together past the end of the object, where there is mostly room, and then moved into place.
	length, opener := len(object), byte('{')
	if object[start] == '{' && end-start > len("{}") {
		start, opener = end-1, ',' // join the members that are there
	}
	for _, name := range path {
		object, _ = jsontext.AppendQuote(append(object, opener), name)
		object, opener = append(object, ':'), '{'
	}
	object = append(object, value...)
	for range path {
		object = append(object, '}')
	}
	object = append(object, object[end:length]...)
	return append(object[:start], object[length:]...)
}

// Elements splits an array. Null has no elements.
func Elements(array []byte) ([][]byte, error) {
	if string(array) == "null" {
		return nil, nil
	}
	if len(array) == 0 || array[0] != '[' {
		return nil, ErrSyntax
	}
	var elements [][]byte
	c := enter(array, 0)
	for c.next() {
		start := c.at
		if c.at = End(array, start); c.at >= 0 {
			elements = append(elements, array[start:c.at])
		}
	}
	if c.failed {
		return nil, ErrSyntax
	}
	return elements, nil
}
