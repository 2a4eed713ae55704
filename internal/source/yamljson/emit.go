package yamljson

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendItem appends a JSON value to dst as one item of a top-level block sequence.
func AppendItem(dst, value []byte) ([]byte, error) {
	e := emitter{in: jsontext.NewDecoder(bytes.NewBuffer(value)), out: append(dst, '-')}
	err := e.value(2, false)
	return e.out, err
}

type emitter struct {
	in  *jsontext.Decoder
	out []byte
}

// value writes what follows a dash or a key's colon, with its contents at column indent.
func (e *emitter) value(indent int, afterKey bool) error {
	token, err := e.in.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if kind != '{' && kind != '[' {
		e.out = append(appendScalar(append(e.out, ' '), token), '\n')
		return nil
	}
	closer := kind + 2 // in ASCII, '['+2 is ']' and '{'+2 is '}'
	if kind == '[' && afterKey {
		indent -= 2 // as kubectl prints it
	}
	switch {
	case e.in.PeekKind() == closer:
		e.out = append(e.out, ' ', byte(kind), byte(closer), '\n')
	case afterKey:
		e.out = append(e.out, '\n')
	default:
		e.out = append(e.out, ' ')
	}
	for e.in.PeekKind() != closer {
		if e.out[len(e.out)-1] == '\n' {
			for range indent {
				e.out = append(e.out, ' ')
			}
		}
		if kind == '[' {
			e.out = append(e.out, '-')
		} else if token, err = e.in.ReadToken(); err == nil {
			e.out = append(appendScalar(e.out, token), ':')
		} else {
			return err
		}
		if err := e.value(indent+2, kind == '{'); err != nil {
			return err
		}
	}
	_, err = e.in.ReadToken()
	return err
}

func appendScalar(dst []byte, token jsontext.Token) []byte {
	text := token.String()
	if token.Kind() == '"' && !bare([]byte(text)) {
		return strconv.AppendQuote(dst, text) // Go's escapes are all YAML's too
	}
	return append(dst, text...)
}

// bare reports whether every YAML reader takes text, unquoted, for the same string.
func bare(text []byte) bool {
	for i, c := range text {
		letter := c|0x20 >= 'a' && c|0x20 <= 'z'
		digit := c >= '0' && c <= '9'
		inner := c == '-' || c == '.' || c == '/' || c == '_' || c == ':' && text[0] > '9' && i < len(text)-1
		if !letter && !digit && (!inner || i == 0) {
			return false
		}
	}
	return len(text) > 0 && plainString(text)
}
