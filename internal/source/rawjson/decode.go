package rawjson

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Codec turns what a [Shape] has kept into Go values, as [json.Unmarshal] would. It is several times
// quicker and leaves no garbage, because it reads only what is ordinary and leaves the rest to that function.
// Once set up, it may be used from any number of goroutines.
type Codec struct {
	options json.Options
	mu      sync.Mutex // held while compiling
	readers map[reflect.Type]*reader
	roots   sync.Map // the readers that are ready, by type
	shared  int      // types
}

// A reader fills a zero value from the text at d.data[i], and returns the end of that text, or -1 to give up.
type reader func(d *Decoder, i int, v reflect.Value) int

// NewCodec returns one that agrees with json.Unmarshal under some options. Those must allow
// duplicate names, and have unmarshalers only for types that have an UnmarshalJSON method.
func NewCodec(options json.Options) *Codec {
	return &Codec{options: options, readers: map[reflect.Type]*reader{}}
}

// Share has each distinct text of a T decoded once, and the same value given to all that have it.
// It must be called for the parts of a type before the type itself.
func Share[T any](c *Codec) {
	var seen Interned[T]
	slot, place := c.reader(reflect.TypeFor[T]()), c.shared
	c.shared++
	read := *slot
	*slot = func(d *Decoder, i int, v reflect.Value) int {
		// Most often it is the same as the last, and a comparison is far quicker than finding its end.
		last, target := lastOf[T](d, place), v.Addr().Interface().(*T)
		if len(last.text) > 0 && bytes.HasPrefix(d.data[i:], last.text) {
			*target = last.value
			return i + len(last.text)
		}
		end := End(d.data, i)
		if end <= i {
			return -1
		}
		key := FingerprintOf(d.data[i:end])
		if known, ok := seen.Get(key); ok {
			*target = known
		} else if end = read(d, i, v); end >= 0 {
			*target = seen.Keep(key, *target)
		}
		if end >= 0 && d.data[i]|0x20 == '{' { // or [. A number could be the start of a longer one.
			last.text, last.value = append(last.text[:0], d.data[i:end]...), *target
		}
		return end
	}
}

type decoded[T any] struct {
	text  []byte
	value T
}

func lastOf[T any](d *Decoder, place int) *decoded[T] {
	if d.last == nil {
		d.last = make([]any, d.shared)
	}
	if d.last[place] == nil {
		d.last[place] = new(decoded[T])
	}
	return d.last[place].(*decoded[T])
}

// ParseWith has the strings that stand for a T read by a function, which must agree with the options.
func ParseWith[T any](c *Codec, parse func(text []byte, target *T) error) {
	slot := c.reader(reflect.TypeFor[T]())
	read := *slot
	*slot = func(d *Decoder, i int, v reflect.Value) int {
		if d.data[i] != '"' {
			return read(d, i, v)
		}
		text, end := d.text(i)
		if end < 0 || parse(text, v.Addr().Interface().(*T)) != nil {
			return -1
		}
		return end
	}
}

// A Decoder is one goroutine's use of a Codec.
type Decoder struct {
	*Codec
	Strings
	data, unquoted []byte
	last           []any // a *decoded for each shared type
}

// Decode fills the zero value that target points to, from compact text.
func (d *Decoder) Decode(text []byte, target any) error {
	v := reflect.ValueOf(target).Elem()
	root, ok := d.roots.Load(v.Type())
	if !ok {
		d.mu.Lock()
		root = d.reader(v.Type())
		d.mu.Unlock()
		d.roots.Store(v.Type(), root)
	}
	if d.data = text; len(text) > 0 && d.read(root.(*reader), 0, v) == len(text) {
		return nil
	}
	v.SetZero()
	return json.Unmarshal(text, target, d.options)
}

func (d *Decoder) read(r *reader, i int, v reflect.Value) int {
	if d.data[i] == 'n' && string(d.data[i:min(i+4, len(d.data))]) == "null" {
		return i + 4
	}
	return (*r)(d, i, v)
}

func (c *Codec) reader(t reflect.Type) *reader {
	if c.readers[t] == nil {
		r := new(reader)
		c.readers[t] = r
		*r = c.compile(t)
	}
	return c.readers[t]
}

func (c *Codec) compile(t reflect.Type) reader {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[stdjson.Unmarshaler]()) {
		return (*Decoder).delegate
	}
	switch t.Kind() {
	case reflect.String:
		return (*Decoder).readString
	case reflect.Bool:
		return (*Decoder).readBool
	case reflect.Int32, reflect.Int64:
		return (*Decoder).readInt
	case reflect.Struct:
		return structReader(c.members(t, nil))
	case reflect.Pointer:
		element := c.reader(t.Elem())
		return func(d *Decoder, i int, v reflect.Value) int {
			v.Set(reflect.New(t.Elem()))
			return d.read(element, i, v.Elem())
		}
	case reflect.Slice:
		if t.Elem().Kind() != reflect.Uint8 {
			return sliceReader(c.reader(t.Elem()))
		}
	case reflect.Map:
		if t == reflect.TypeFor[map[string]string]() {
			return (*Decoder).readStringMap
		}
	}
	return (*Decoder).delegate
}

func (d *Decoder) delegate(i int, v reflect.Value) int {
	end := End(d.data, i)
	if end <= i || json.Unmarshal(d.data[i:end], v.Addr().Interface(), d.options) != nil {
		return -1
	}
	return end
}

// text returns the contents of the string at i, which are good until the next call, and its end or -1.
func (d *Decoder) text(i int) (text []byte, end int) {
	if d.data[i] != '"' {
		return nil, -1
	}
	if end = plainEnd(d.data, i+1); end < len(d.data) && d.data[end] == '"' {
		return d.data[i+1 : end], end + 1
	}
	if end = stringEnd(d.data, i); end < 0 {
		return nil, -1
	}
	var err error
	if d.unquoted, err = jsontext.AppendUnquote(d.unquoted[:0], d.data[i:end]); err != nil {
		return nil, -1
	}
	return d.unquoted, end
}

func (d *Decoder) readString(i int, v reflect.Value) int {
	text, end := d.text(i)
	v.SetString(d.Common(text))
	return end
}

func (d *Decoder) readBool(i int, v reflect.Value) int {
	end := End(d.data, i)
	if end < 0 || string(d.data[i:end]) != "true" && string(d.data[i:end]) != "false" {
		return -1
	}
	v.SetBool(d.data[i] == 't')
	return end
}

func (d *Decoder) readInt(i int, v reflect.Value) int {
	var digits Hole
	end := digits.fill(d.data, i)
	if end < 0 {
		return d.delegate(i, v)
	}
	n, err := strconv.ParseInt(string(digits.Text), 10, v.Type().Bits())
	if v.SetInt(n); err != nil {
		return -1
	}
	return end
}

// next steps from an opening bracket, or from the end of a value, to the start of the next
// member or element. If there is none, it returns the end of the whole, or -1, and false.
func (d *Decoder) next(i int, first bool, opener byte) (_ int, more bool) {
	switch data := d.data; {
	case i < 0 || i >= len(data):
	case !first && data[i] == opener+2:
		return i + 1, false
	case i+1 == len(data):
	case first && data[i] == opener && data[i+1] == opener+2:
		return i + 2, false
	case first && data[i] == opener, !first && data[i] == ',':
		return i + 1, true
	}
	return -1, false
}

// name reads a member's name, and returns where its value starts, or -1.
func (d *Decoder) name(i int) (name []byte, value int) {
	if name, i = d.text(i); i < 0 || i+1 >= len(d.data) || d.data[i] != ':' {
		return nil, -1
	}
	return name, i + 1
}

func (d *Decoder) readStringMap(i int, v reflect.Value) int {
	m := map[string]string{}
	v.Set(reflect.ValueOf(m))
	i, more := d.next(i, true, '{')
	for ; more; i, more = d.next(i, false, '{') {
		var text []byte
		if text, i = d.name(i); i < 0 {
			return -1
		}
		key := d.Common(text)
		text, i = d.text(i)
		m[key] = d.Common(text)
	}
	return i
}

func sliceReader(element *reader) reader {
	return func(d *Decoder, i int, v reflect.Value) int {
		n := 0
		for at, more := d.next(i, true, '['); more; at, more = d.next(End(d.data, at), false, '[') {
			n++
		}
		if n == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		v.Grow(n)
		v.SetLen(n)
		v.SetCap(n)
		i, more := d.next(i, true, '[')
		for at := 0; more && at < n; at++ {
			i, more = d.next(d.read(element, i, v.Index(at)), false, '[')
		}
		if more {
			return -1
		}
		return i
	}
}

// A structMember is a field of a struct, or of one that it embeds.
type structMember struct {
	name  string
	index []int
	read  *reader
}

func (c *Codec) members(t reflect.Type, within []int) (list []structMember) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		index := append(within[:len(within):len(within)], f.Index...)
		switch {
		case name == "" && f.Anonymous:
			list = append(list, c.members(f.Type, index)...)
		case name != "" && name != "-":
			list = append(list, structMember{name, index, c.reader(f.Type)})
		}
	}
	return list
}

// structReader gives up on a name that it does not know, or meets twice.
func structReader(members []structMember) reader {
	const most = 128
	return func(d *Decoder, i int, v reflect.Value) int {
		var seen [most]bool
		at := 0
		i, more := d.next(i, true, '{')
		for ; more; i, more = d.next(i, false, '{') {
			var name []byte
			name, i = d.name(i)
			// Members mostly come in the order of the fields, so each search goes on from the last.
			left := len(members)
			for ; left > 0 && members[at].name != string(name); left-- {
				if at++; at == len(members) {
					at = 0
				}
			}
			if i < 0 || left == 0 || at >= most || seen[at] {
				return -1
			}
			seen[at] = true
			i = d.read(members[at].read, i, v.FieldByIndex(members[at].index))
		}
		return i
	}
}
