package rawjson

import "bytes"

// A Stencil is an object's text with some of its strings cut out. It recognises
// another object that differs only in those, by comparing bytes and without parsing.
type Stencil struct {
	text  []byte
	holes []Hole
}

// A Hole is where a string was cut from a Stencil.
type Hole struct {
	Name string // of the member
	Text []byte // what the object last cut or matched has there; it may share that object's memory
	at   int
}

// Cut makes the stencil that of an object which Keep accepts, less the strings that the shape names.
func (t *Stencil) Cut(object []byte, strings *Shape) {
	t.Reset()
	copied := 0
	strings.visitStrings(object, SkipSpace(object, 0), func(name []byte, start, end int) {
		t.text = append(t.text, object[copied:start+1]...)
		t.holes = append(t.holes, Hole{Name: string(name), Text: Text(object[start:end]), at: len(t.text)})
		copied = end - 1
	})
	t.text = append(t.text, object[copied:]...)
}

// Reset leaves a stencil that matches nothing, as the zero value does.
func (t *Stencil) Reset() { t.text, t.holes = t.text[:0], t.holes[:0] }

// Text returns the object with the strings that were cut out made empty.
func (t *Stencil) Text() []byte { return t.text }

// Holes lists the strings that were cut out, in order. A Match that fails leaves their Text undefined.
func (t *Stencil) Holes() []Hole { return t.holes }

// Match reports whether an object is the stencil's but for the holes, and fills those from it.
func (t *Stencil) Match(object []byte) bool {
	i, compared := 0, 0
	for n := range t.holes {
		hole := &t.holes[n]
		if !bytes.HasPrefix(object[i:], t.text[compared:hole.at]) {
			return false
		}
		start := i + hole.at - compared - 1 // of the opening quote
		end := stringEnd(object, start)
		if end < 0 {
			return false
		}
		hole.Text = Text(object[start:end])
		i, compared = end-1, hole.at
	}
	return len(t.text) > 0 && bytes.Equal(object[i:], t.text[compared:])
}

func (s *Shape) visitStrings(data []byte, i int, visit func(name []byte, start, end int)) (end int) {
	if data[i]|0x20 != '{' {
		return End(data, i)
	}
	c := enter(data, i)
	for c.next() {
		inner, named, start, name := s, true, c.at, Text(c.name)
		if c.name != nil {
			inner, named = s.find(name)
		}
		if inner != nil {
			c.at = inner.visitStrings(data, start, visit)
		} else if c.at = End(data, start); named && data[start] == '"' {
			visit(name, start, c.at)
		}
	}
	return c.at
}
