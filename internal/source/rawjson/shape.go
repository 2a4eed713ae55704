package rawjson

import (
	"bytes"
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
}

type field struct {
	name  string
	shape *Shape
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
func (s *Shape) Keep(dst, object []byte) ([]byte, error) {
	if !bytes.HasPrefix(object[SkipSpace(object, 0):], []byte("{")) {
		return nil, ErrSyntax
	}
	v := sieve{in: object, out: dst}
	if v.keep(s, SkipSpace(object, 0), 0) < 0 {
		return nil, ErrSyntax
	}
	return v.out, nil
}

// Rest appends to dst what Keep leaves out. Members that hold nothing more are left out too.
func (s *Shape) Rest(dst, object []byte) ([]byte, error) {
	return s.filter(dst, object, (*sieve).rest)
}

func (s *Shape) filter(dst, object []byte, walk func(*sieve, *Shape, int, int) int) ([]byte, error) {
	v := sieve{in: object, out: dst}
	if start := SkipSpace(object, 0); start == len(object) || walk(&v, s, start, 0) < 0 {
		return nil, ErrSyntax
	}
	return v.out, nil
}

// A sieve's methods each copy from the value at in[i], and return its end or -1.
type sieve struct{ in, out []byte }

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
		if !kept {
			c.at = End(v.in, c.at)
			continue
		}
		mark := v.begin(c.name)
		c.at = v.keep(inner, c.at, depth+1)
		v.out = append(v.out, ',')
		if s != nil && s.unless != nil && c.name == nil && s.unless(v.out[mark:]) {
			v.out = v.out[:mark]
		}
	}
	return v.end(&c)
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
		if kept && c.name != nil && len(bytes.Trim(v.out[value:], "[]{},")) == 0 {
			v.out = v.out[:mark]
		} else {
			v.out = append(v.out, ',')
		}
	}
	return v.end(&c)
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
