package yamljson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sync"
	"unicode/utf8"
)

// Limits past which a document is left to the parser.
const (
	maxDepth        = 100
	maxKeyLength    = 1000 // YAML allows 1,024
	maxUnsortedKeys = 200  // finding a repeat among these is quadratic
)

// A transcriber writes JSON as it reads YAML. It knows block and flow
// collections, plain, quoted and literal scalars, comments and anchors.
// Its methods return false for anything else and for all that they doubt.
type transcriber struct {
	in      []byte // ends with a line feed, so no scan within a line needs a bounds check
	at      int
	line    int // where the current line starts
	out     []byte
	limit   int // on len(out)
	depth   int
	keys    []span          // of the open mappings
	anchors map[string]span // the JSON of each
	text    []byte          // a scalar that is not a plain slice of the input
}

type span struct{ start, end int }

var transcribers = sync.Pool{New: func() any { return new(transcriber) }}

func transcribe(dst, document []byte) ([]byte, bool) {
	if !bytes.HasSuffix(document, []byte("\n")) || !ordinary(document) {
		return nil, false
	}
	t := transcribers.Get().(*transcriber)
	defer transcribers.Put(t)
	*t = transcriber{in: document, out: dst, limit: len(dst) + maxExpansion*len(document) + expansionSlack, keys: t.keys[:0], text: t.text}
	t.skipBlank()
	ok := t.below(-1, false) && t.at == len(t.in)
	return t.out, ok
}

// ordinary reports whether text is free of tabs, control characters, exotic
// line breaks and document markers, for which YAML has rules of their own.
func ordinary(text []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i := 0; i < len(text); {
		if i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i:])
			unusual := (word | (word + ones) | (word - ones*' ')) & highs
			if unusual == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(unusual) / 8
		}
		switch r, size := utf8.DecodeRune(text[i:]); {
		case r == '\n' && marker(text[i+1:]):
			return false
		case r == '\n', r >= ' ' && r <= '~', r >= 0xA0 && r != 0x2028 && r != 0x2029 && r != 0xFEFF && (r < utf8.RuneError || r > 0xFFFF):
			i += size
		default:
			return false
		}
	}
	return !marker(text)
}

func marker(line []byte) bool {
	return len(line) >= 3 && (string(line[:3]) == "---" || string(line[:3]) == "...")
}

func blank(c byte) bool { return c == ' ' || c == '\n' }

func (t *transcriber) skipSpaces() {
	for t.in[t.at] == ' ' {
		t.at++
	}
}

// skipBlank moves over spaces, comments and line breaks.
func (t *transcriber) skipBlank() {
	for t.at < len(t.in) {
		t.skipSpaces()
		if !t.atLineEnd() {
			return
		}
		if t.in[t.at] == '#' {
			t.at += bytes.IndexByte(t.in[t.at:], '\n')
		}
		t.at++
		t.line = t.at
	}
}

func (t *transcriber) atLineEnd() bool {
	return t.in[t.at] == '\n' || t.in[t.at] == '#' && (t.at == 0 || blank(t.in[t.at-1]))
}

// endLine moves to the next line that has content, if this one has no more.
func (t *transcriber) endLine() bool {
	t.skipSpaces()
	if !t.atLineEnd() {
		return false
	}
	t.skipBlank()
	return true
}

// column is -1 at the end of the document, which closes every block.
func (t *transcriber) column() int {
	if t.at == len(t.in) {
		return -1
	}
	return t.at - t.line
}

func (t *transcriber) atDash() bool { return t.in[t.at] == '-' && blank(t.in[t.at+1]) }

// value reads what follows a dash, or a key's colon, in the block at column parent.
// Like all the block methods, it stops at the first content of a later line.
func (t *transcriber) value(parent int, afterKey bool) bool {
	t.skipSpaces()
	anchor, start := t.anchor(), len(t.out)
	var ok bool
	switch {
	case t.endLine():
		ok = t.below(parent, afterKey)
	case afterKey || anchor != nil:
		ok = t.inline(parent)
	default:
		ok = t.block(parent)
	}
	t.define(anchor, start)
	return ok
}

// below reads a value that starts on a line of its own, if there is one.
func (t *transcriber) below(parent int, afterKey bool) bool {
	if column := t.column(); column > parent || column == parent && afterKey && t.atDash() {
		return t.block(parent)
	}
	t.out = append(t.out, "null"...)
	return true
}

func (t *transcriber) block(parent int) (ok bool) {
	t.depth++
	switch {
	case t.depth > maxDepth:
	case t.atDash():
		ok = t.sequence()
	case t.atKey():
		ok = t.mapping()
	default:
		ok = t.inline(parent)
	}
	t.depth--
	return ok
}

func (t *transcriber) atKey() bool {
	at, line, length := t.at, t.line, len(t.out)
	ok := t.key(false)
	t.at, t.line, t.out = at, line, t.out[:length]
	return ok
}

func (t *transcriber) sequence() bool {
	column := t.column()
	for separator := byte('['); t.column() == column && t.atDash(); separator = ',' {
		t.at++
		t.out = append(t.out, separator)
		if !t.value(column, false) {
			return false
		}
	}
	t.out = append(t.out, ']')
	return t.column() <= column
}

func (t *transcriber) mapping() bool {
	column, keys := t.column(), keySet{first: len(t.keys)}
	for separator := byte('{'); t.column() == column; separator = ',' {
		t.out = append(t.out, separator)
		if !t.newKey(&keys, false) || !t.value(column, true) {
			return false
		}
	}
	t.keys = t.keys[:keys.first]
	t.out = append(t.out, '}')
	return t.column() < column
}

// A keySet is one mapping's part of transcriber.keys.
type keySet struct {
	first    int
	greatest span
}

// newKey reads a key that its mapping must not have yet.
func (t *transcriber) newKey(keys *keySet, inFlow bool) bool {
	start := len(t.out)
	if !t.key(inFlow) {
		return false
	}
	key := span{start, len(t.out) - len(`":`)}
	name := t.out[key.start:key.end]
	if bytes.Compare(name, t.out[keys.greatest.start:keys.greatest.end]) > 0 {
		keys.greatest = key
	} else {
		earlier := t.keys[keys.first:]
		for i, other := range earlier {
			if i > maxUnsortedKeys || bytes.Equal(name, t.out[other.start:other.end]) {
				return false
			}
		}
	}
	t.keys = append(t.keys, key)
	return true
}

// key reads a string and its colon.
func (t *transcriber) key(inFlow bool) bool {
	start, line := t.at, t.line
	if c := t.in[t.at]; c == '"' || c == '\'' {
		if !t.quoted() || t.in[t.at] != ':' || !inFlow && !blank(t.in[t.at+1]) {
			return false
		}
	} else {
		if !t.atPlain(inFlow) {
			return false
		}
		name, safe := t.plainLine(inFlow)
		if t.in[t.at] != ':' || !plainString(name) {
			return false
		}
		t.string(name, safe)
	}
	t.at++
	t.out = append(t.out, ':')
	return t.line == line && t.at-start < maxKeyLength
}

// inline reads a value other than a block collection.
func (t *transcriber) inline(parent int) bool {
	switch t.in[t.at] {
	case '|':
		return t.literal(parent)
	case '"', '\'', '{', '[', '*':
		return t.flow() && t.endLine()
	}
	return t.plain(parent)
}

// flow reads a value of the kinds that may stand inside brackets.
func (t *transcriber) flow() (ok bool) {
	anchor, start := t.anchor(), len(t.out)
	switch t.in[t.at] {
	case '{', '[':
		t.depth++
		ok = t.depth <= maxDepth && t.flowCollection()
		t.depth--
	case '"', '\'':
		ok = t.quoted()
	case '*':
		ok = t.alias()
	default:
		ok = t.atPlain(true) && t.resolve(t.plainLine(true))
	}
	t.define(anchor, start)
	return ok
}

func (t *transcriber) flowCollection() bool {
	opener := t.in[t.at]
	closer := opener + 2 // in ASCII, '['+2 is ']' and '{'+2 is '}'
	keys := keySet{first: len(t.keys)}
	t.at++
	t.out = append(t.out, opener)
	for first := true; t.more() && t.in[t.at] != closer; first = false {
		if !first {
			t.out = append(t.out, ',')
		}
		if opener == '{' && (!t.newKey(&keys, true) || !t.more()) {
			return false
		}
		if !t.flow() || !t.more() {
			return false
		}
		if t.in[t.at] == ',' {
			t.at++
		} else if t.in[t.at] != closer {
			return false
		}
	}
	t.keys = t.keys[:keys.first]
	t.out = append(t.out, closer)
	t.at++
	return t.at < len(t.in)
}

func (t *transcriber) more() bool {
	t.skipBlank()
	return t.at < len(t.in)
}

// name returns the word after the & or * at the cursor.
func (t *transcriber) name() []byte {
	end := t.at + 1
	for c := t.in[end]; c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '_'; c = t.in[end] {
		end++
	}
	return t.in[t.at+1 : end]
}

// anchor reads "&name" if that comes next. One that it doubts stays unread, for the caller to fail on.
func (t *transcriber) anchor() []byte {
	if t.in[t.at] != '&' {
		return nil
	}
	name := t.name()
	end := t.at + 1 + len(name)
	_, redefined := t.anchors[string(name)]
	if next := bytes.TrimLeft(t.in[end:], " \n"); len(name) == 0 || redefined || !blank(t.in[end]) || len(next) == 0 || next[0] == '*' || next[0] == '#' {
		return nil
	}
	if t.anchors == nil {
		t.anchors = map[string]span{}
	}
	t.anchors[string(name)] = span{}
	t.at = end
	t.skipSpaces()
	return name
}

func (t *transcriber) define(anchor []byte, start int) {
	if anchor != nil {
		t.anchors[string(anchor)] = span{start, len(t.out)}
	}
}

func (t *transcriber) alias() bool {
	name := t.name()
	t.at += 1 + len(name)
	value := t.anchors[string(name)]
	t.out = append(t.out, t.out[value.start:value.end]...)
	return value.end > 0 && len(t.out) <= t.limit
}
