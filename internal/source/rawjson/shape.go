package rawjson

import (
	"bytes"
	"slices"
	"strings"
)

// MaxDepth is the deepest nesting that a Shape keeps.
const MaxDepth = 200

// A Shape says which members of an object to keep. It applies alike to each
// element of an array. The nil Shape keeps everything.
type Shape struct {
	fields   []field
	prefixes []string
	unless   func(element []byte) bool
	watched  []watch
}

type field struct {
	name  string
	shape *Shape
}

type watch struct {
	name  string
	place int
}

// NewShape reads a description such as
//
//	kind metadata{name annotations{helm.sh/*}} secret{}
//
// A bare name keeps a member whole, braces say what to keep inside it, and a
// final * matches any ending. A ~ is a mark for other readers, and is passed over.
func NewShape(description string) *Shape {
	shape, _ := parseShape(strings.Fields(strings.NewReplacer("{", " { ", "}", " } ", "~", "").Replace(description)))
	return shape
}

func parseShape(words []string) (shape *Shape, rest []string) {
	shape = &Shape{}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch prefix, wild := strings.CutSuffix(word, "*"); {
		case word == "}":
			return shape, words
		case word == "{":
			shape.fields[len(shape.fields)-1].shape, words = parseShape(words)
		case wild:
			shape.prefixes = append(shape.prefixes, prefix)
		default:
			shape.fields = append(shape.fields, field{name: word})
		}
	}
	return shape, nil
}

// DropElements makes Keep leave out those elements of the array at path that
// drop accepts. It sees each element compact and already reduced.
func (s *Shape) DropElements(drop func(element []byte) bool, path ...string) {
	for _, name := range path {
		s, _ = s.find([]byte(name))
	}
	s.unless = drop
}

// Watch makes KeepWatching report the member at path, kept or not, in one place of its list.
// What holds the member must be in the shape, with braces.
func (s *Shape) Watch(place int, path ...string) {
	for ; len(path) > 1; path = path[1:] {
		s, _ = s.find([]byte(path[0]))
	}
	s.watched = append(s.watched, watch{path[0], place})
}

// A Sighting is a member that was watched for.
type Sighting struct {
	Value  []byte // nil if the object has none
	Intact bool   // it was kept byte for byte

	like []byte // an earlier object's, if it is dropped
}

func (s *Shape) find(name []byte) (inner *Shape, kept bool) {
	for i := range s.fields {
		if s.fields[i].name == string(name) {
			return s.fields[i].shape, true
		}
	}
	for _, prefix := range s.prefixes {
		if len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix {
			return nil, true
		}
	}
	return nil, false
}

// Keep appends to dst, compactly, what the shape keeps of an object.
func (s *Shape) Keep(dst, object []byte) ([]byte, error) { return s.KeepWatching(dst, object, nil) }

// KeepWatching is Keep, and saves a search for each member that is watched for.
// Given the same list each time, it is quick to step over one that is much as it was before.
func (s *Shape) KeepWatching(dst, object []byte, seen []Sighting) ([]byte, error) {
	for i := range seen {
		seen[i].Value, seen[i].Intact = nil, false
	}
	if !bytes.HasPrefix(object[SkipSpace(object, 0):], []byte("{")) {
		return nil, ErrSyntax
	}
	v := sieve{in: object, out: dst, seen: seen}
	if v.keep(s, SkipSpace(object, 0), 0) < 0 {
		return nil, ErrSyntax
	}
	return v.out, nil
}

// Rest appends to dst what Keep leaves out. Members that hold nothing more are left out too.
func (s *Shape) Rest(dst, object []byte) ([]byte, error) {
	v := sieve{in: object, out: dst}
	if start := SkipSpace(object, 0); start == len(object) || v.rest(s, start, 0) < 0 {
		return nil, ErrSyntax
	}
	return v.out, nil
}

// A sieve's methods each copy from the value at in[i], and return its end or -1.
type sieve struct {
	in, out []byte
	seen    []Sighting
}

func (v *sieve) scalar(i int) int {
	end := End(v.in, i)
	if end <= i {
		return -1
	}
	v.out = append(v.out, v.in[i:end]...)
	return end
}

func (v *sieve) keep(s *Shape, i, depth int) int {
	if v.in[i]|0x20 != '{' {
		return v.scalar(i)
	}
	if depth > MaxDepth {
		return -1
	}
	v.out = append(v.out, v.in[i])
	c := enter(v.in, i)
	for c.next() {
		inner, kept := s, true
		if s != nil && c.name != nil {
			inner, kept = s.find(c.key)
		}
		start, sighting := c.at, v.awaited(s, c.key)
		if !kept {
			c.at = sighting.skip(v.in, start)
			continue
		}
		mark := v.begin(c.name)
		value := len(v.out)
		if c.at = v.keep(inner, start, depth+1); sighting != nil && c.at >= 0 {
			sighting.Value, sighting.Intact = v.in[start:c.at], c.at-start == len(v.out)-value
		}
		v.out = append(v.out, ',')
		if s != nil && s.unless != nil && c.name == nil && s.unless(v.out[mark:]) {
			v.out = v.out[:mark]
		}
	}
	return v.end(&c)
}

// awaited returns where to report a member, or nil if it is not watched for or has been seen.
func (v *sieve) awaited(s *Shape, name []byte) *Sighting {
	if s != nil {
		for _, w := range s.watched {
			if w.place < len(v.seen) && w.name == string(name) && v.seen[w.place].Value == nil {
				return &v.seen[w.place]
			}
		}
	}
	return nil
}

// skip is [End] for a member that is dropped. The sighting may be nil.
func (s *Sighting) skip(data []byte, i int) (end int) {
	if s == nil {
		return End(data, i)
	}
	if n := EndLike(data[i:], s.like); n >= 0 {
		end = i + n
	} else if end = End(data, i); end <= i {
		return end
	} else if data[i]|0x20 == '{' { // or [
		s.like = append(s.like[:0], data[i:end]...)
	}
	s.Value = data[i:end]
	return end
}

func (v *sieve) rest(s *Shape, i, depth int) int {
	if v.in[i]|0x20 != '{' {
		v.out = append(v.out, "{}"...)
		return End(v.in, i)
	}
	if depth > MaxDepth {
		return -1
	}
	v.out = append(v.out, v.in[i])
	c := enter(v.in, i)
	for c.next() {
		inner, kept := s, true
		if c.name != nil {
			inner, kept = s.find(c.key)
		}
		mark := v.begin(c.name)
		value := len(v.out)
		switch {
		case !kept:
			c.at = v.keep(nil, c.at, depth+1)
		case inner == nil:
			c.at = End(v.in, c.at)
		default:
			c.at = v.rest(inner, c.at, depth+1)
		}
		// Array elements stay even when empty, as their place tells whose the others are.
		if kept && c.name != nil && isHollow(v.out[value:]) {
			v.out = v.out[:mark]
		} else {
			v.out = append(v.out, ',')
		}
	}
	return v.end(&c)
}

func isHollow(value []byte) bool {
	return !slices.ContainsFunc(value, func(c byte) bool { return c != ',' && c|0x20 != '{' && c|0x20 != '}' })
}

// begin starts a member, or an element if name is nil, and returns where.
func (v *sieve) begin(name []byte) (mark int) {
	mark = len(v.out)
	if name != nil {
		v.out = append(append(v.out, name...), ':')
	}
	return mark
}

func (v *sieve) end(c *cursor) int {
	if c.failed {
		return -1
	}
	if last := len(v.out) - 1; v.out[last] == ',' {
		v.out = v.out[:last]
	}
	v.out = append(v.out, c.closer)
	return c.at
}
