package rawjson

import (
	"bytes"
	"slices"
)

// A Stencil is an object's text with some of its strings and counts cut out. It recognises
// another object that differs only in those, by comparing bytes and without parsing.
type Stencil struct {
	text  []byte
	holes []Hole
}

// A Hole is where a string or a count was cut from a Stencil.
type Hole struct {
	Name  string // of the member
	In    string // and of the one that holds it
	List  string // the name of the innermost array that it is in, if any
	Index int    // its place there
	Text  []byte // what the object last cut or matched has there; it may share that object's memory

	at     int
	quoted bool
}

// Cut makes the stencil that of an object which Keep accepts, less the strings and counts that the shape names.
func (t *Stencil) Cut(object []byte, cut *Shape) {
	t.Reset()
	copied := 0
	cut.visit(object, SkipSpace(object, 0), Hole{}, func(hole Hole, start int) {
		hole.quoted = object[start] == '"'
		if hole.quoted {
			start++
		}
		if end := hole.fill(object, start); end >= 0 {
			t.text = append(t.text, object[copied:start]...)
			hole.at, copied = len(t.text), end
			t.holes = append(t.holes, hole)
		}
	})
	t.text = append(t.text, object[copied:]...)
}

// fill reads the hole's text from data[start], and returns its end or -1.
func (h *Hole) fill(data []byte, start int) (end int) {
	if h.quoted {
		if end = plainEnd(data, start); end < len(data) && data[end] == '"' {
			h.Text = data[start:end]
			return end
		}
		if end = stringEnd(data, start-1); end < 0 {
			return -1
		}
		h.Text = Text(data[start-1 : end])
		return end - 1
	}
	for end = start; end < len(data) && '0' <= data[end] && data[end] <= '9'; {
		end++
	}
	if h.Text = data[start:end]; end == start || data[start] == '0' && end > start+1 {
		return -1
	}
	return end
}

// SameHoles reports whether two stencils have their holes in the same members.
func (t *Stencil) SameHoles(other *Stencil) bool {
	return slices.EqualFunc(t.holes, other.holes, func(a, b Hole) bool { return a.Name == b.Name && a.Index == b.Index })
}

// Reset leaves a stencil that matches nothing, as the zero value does.
func (t *Stencil) Reset() { t.text, t.holes = t.text[:0], t.holes[:0] }

// Text returns the object without what was cut out.
func (t *Stencil) Text() []byte { return t.text }

// Holes lists what was cut out, in order. A Match that fails leaves their Text undefined.
func (t *Stencil) Holes() []Hole { return t.holes }

// Match reports whether an object is the stencil's but for the holes, and fills those from it.
func (t *Stencil) Match(object []byte) bool {
	i, compared := 0, 0
	for n := range t.holes {
		hole := &t.holes[n]
		if !bytes.HasPrefix(object[i:], t.text[compared:hole.at]) {
			return false
		}
		if i, compared = hole.fill(object, i+hole.at-compared), hole.at; i < 0 {
			return false
		}
	}
	return len(t.text) > 0 && bytes.Equal(object[i:], t.text[compared:])
}

// visit calls found with the start of each scalar that the shape names, in the value at data[i], and returns that value's end.
func (s *Shape) visit(data []byte, i int, hole Hole, found func(hole Hole, start int)) (end int) {
	if data[i] != '[' && (s == nil || data[i] != '{') {
		if s == nil {
			found(hole, i)
		}
		return End(data, i)
	}
	if data[i] == '[' {
		hole.List = hole.Name
	}
	c, outer := enter(data, i), hole.Name
	for n := 0; c.next(); n++ {
		if c.name == nil {
			hole.Index = n
			c.at = s.visit(data, c.at, hole, found)
		} else if f := s.field(c.key); f != nil {
			hole.In, hole.Name = outer, f.name
			c.at = f.shape.visit(data, c.at, hole, found)
		} else {
			c.at = End(data, c.at)
		}
	}
	return c.at
}

func (s *Shape) field(name []byte) *field {
	for i := range s.fields {
		if s.fields[i].name == string(name) {
			return &s.fields[i]
		}
	}
	return nil
}
