package yamljson

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// special marks the bytes that may end a plain scalar or need escaping in JSON.
var special = [256]bool{'\n': true, ':': true, '#': true, '"': true, '\\': true, ',': true, '?': true, '[': true, ']': true, '{': true, '}': true}

// indicator marks the bytes that a plain scalar may not start with.
var indicator = [256]bool{
	'\n': true, ' ': true, ',': true, '[': true, ']': true, '{': true, '}': true, '#': true,
	'&': true, '*': true, '!': true, '|': true, '>': true, '\'': true, '"': true, '%': true, '@': true, '`': true,
}

func (t *transcriber) atPlain(inFlow bool) bool {
	if c := t.in[t.at]; c == ':' || c == '?' {
		return !inFlow && !blank(t.in[t.at+1])
	}
	return !indicator[t.in[t.at]] && !t.atDash()
}

// plainLine reads one line of a plain scalar, and reports whether it is safe in JSON unescaped.
func (t *transcriber) plainLine(inFlow bool) (text []byte, safe bool) {
	in, i := t.in, t.at
	for safe = true; ; i++ {
		for !special[in[i]] {
			i++
		}
		var ends bool
		switch in[i] {
		case '\n':
			ends = true
		case ':':
			ends = blank(in[i+1])
		case '#':
			ends = in[i-1] == ' '
		case '"', '\\':
			safe = false
		default:
			ends = inFlow
		}
		if ends {
			break
		}
	}
	text, t.at = in[t.at:i], i
	for len(text) > 0 && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	return text, safe
}

// plain reads an unquoted scalar, which runs on over lines indented beyond parent.
func (t *transcriber) plain(parent int) bool {
	if !t.atPlain(false) {
		return false
	}
	text, safe := t.plainLine(false)
	for folded := false; ; folded = true {
		end := t.at
		if !t.endLine() {
			return false
		}
		if t.column() <= parent {
			return t.resolve(text, safe && !folded)
		}
		gap := t.in[end:t.at]
		if bytes.IndexByte(gap, '#') >= 0 {
			return false
		}
		if !folded {
			text = append(t.text[:0], text...)
		}
		more, _ := t.plainLine(false)
		text = append(appendFold(text, gap), more...)
		t.text = text
	}
}

// appendFold adds what the white space between two lines of a scalar stands for.
func appendFold(text, gap []byte) []byte {
	breaks := bytes.Count(gap, []byte("\n"))
	if breaks == 1 {
		return append(text, ' ')
	}
	return append(text, strings.Repeat("\n", breaks-1)...)
}

// resolve writes a plain scalar as the type that its spelling gives it.
func (t *transcriber) resolve(text []byte, safe bool) bool {
	if plainString(text) {
		t.string(text, safe)
	} else if word := keyword(text); word != "" {
		t.out = append(t.out, word...)
	} else if decimal(text) {
		t.out = append(t.out, text...)
	} else {
		return false
	}
	return true
}

// keyword returns the JSON for the words that YAML 1.1 reserves, or "".
func keyword(text []byte) string {
	switch string(text) {
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return "true"
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return "false"
	case "~", "null", "Null", "NULL":
		return "null"
	}
	return ""
}

// decimal reports whether text is an integer that JSON spells alike and int64 holds.
func decimal(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	for _, c := range digits {
		if c < '0' || c > '9' {
			return false
		}
	}
	return len(digits) > 0 && len(digits) <= 18 && (digits[0] != '0' || len(text) == 1)
}

// plainString reports whether a plain scalar is certainly a string, as 100m,
// 10.0.0.1, 7c5ddbdf54 and a UID are, and no keyword or number.
func plainString(text []byte) bool {
	switch c := text[0]; {
	case c >= '0' && c <= '9', c == '-', c == '+', c == '.':
		return !numeric(text)
	case len(text) <= len("false"):
		return keyword(text) == "" && string(text) != "<<"
	}
	return true
}

// numeric errs toward true.
func numeric(text []byte) bool {
	digits := bytes.TrimLeft(text, "+-_")
	if len(digits) > 1 && digits[0] == '0' && strings.IndexByte("xXoObB_", digits[1]) >= 0 {
		return bytes.Count(digits, []byte("-")) < 2 // a UID may start with 0b
	}
	if bytes.EqualFold(digits, []byte(".inf")) || bytes.EqualFold(digits, []byte(".nan")) {
		return true
	}
	dots, figures := 0, 0
	for _, c := range digits {
		switch {
		case c >= '0' && c <= '9':
			figures++
		case c == '.':
			dots++
		case c != '_' && c != 'e' && c != 'E' && c != '+' && c != '-':
			return false
		}
	}
	return dots <= 1 && figures > 0
}

func (t *transcriber) string(text []byte, safe bool) {
	if safe {
		t.out = append(append(append(t.out, '"'), text...), '"')
	} else {
		t.out, _ = jsontext.AppendQuote(t.out, text) // fails only on invalid UTF-8, which is not ordinary
	}
}

// quoted reads a scalar in single or double quotes.
func (t *transcriber) quoted() bool {
	quote := t.in[t.at]
	text := t.text[:0]
	kept := 0 // spaces before a line break are dropped, but not from text[:kept]
	for t.at++; t.at < len(t.in); {
		start := t.at
		for c := t.in[t.at]; c != quote && c != '\n' && (c != '\\' || quote == '\''); c = t.in[t.at] {
			t.at++
		}
		text = append(text, t.in[start:t.at]...)
		switch c := t.in[t.at]; {
		case c == '\n':
			text = appendFold(text[:kept+len(bytes.TrimRight(text[kept:], " "))], t.gap())
		case c == '\\' && t.in[t.at+1] == '\n':
			t.at++
			if bytes.Count(t.gap(), []byte("\n")) > 1 {
				return false
			}
		case c == '\\':
			r, size := unescape(t.in[t.at:])
			if size == 0 {
				return false
			}
			text = utf8.AppendRune(text, r)
			t.at += size
		case c == '\'' && t.in[t.at+1] == '\'':
			text = append(text, '\'')
			t.at += 2
		default:
			t.at++
			t.text = text
			t.string(text, false)
			return true
		}
		kept = len(text)
	}
	return false
}

// gap moves over spaces and line breaks, and returns them.
func (t *transcriber) gap() []byte {
	start := t.at
	for ; t.at < len(t.in) && blank(t.in[t.at]); t.at++ {
		if t.in[t.at] == '\n' {
			t.line = t.at + 1
		}
	}
	return t.in[start:t.at]
}

// unescape reads the common backslash sequences. For the others, size is 0.
func unescape(text []byte) (r rune, size int) {
	if i := strings.IndexByte(`nrt"\ `, text[1]); i >= 0 {
		return rune("\n\r\t\"\\ "[i]), 2
	}
	if i := strings.IndexByte("xuU", text[1]); i >= 0 && len(text) > 2+2<<i {
		size = 2 + 2<<i // 2, 4 or 8 digits
		if code, err := strconv.ParseUint(string(text[2:size]), 16, 31); err == nil && utf8.ValidRune(rune(code)) {
			return rune(code), size
		}
	}
	return 0, 0
}

// literal reads a block scalar headed |, |- or |+.
func (t *transcriber) literal(parent int) bool {
	t.at++
	chomp := t.in[t.at]
	if chomp == '-' || chomp == '+' {
		t.at++
	}
	if t.in[t.at] != '\n' {
		return false
	}
	t.at++
	indent := len(t.in[t.at:]) - len(bytes.TrimLeft(t.in[t.at:], " "))
	if indent <= max(parent, 0) || t.in[t.at+indent] == '\n' {
		return false
	}
	text := t.text[:0]
	for line := range bytes.Lines(t.in[t.at:]) {
		spaces := len(line) - len(bytes.TrimLeft(line, " "))
		if spaces < indent && line[spaces] != '\n' {
			break
		}
		text = append(text, line[min(spaces, indent):]...)
		t.at += len(line)
	}
	t.text = text
	switch content := len(bytes.TrimRight(text, "\n")); chomp {
	case '-':
		text = text[:content]
	case '\n':
		text = text[:content+1]
	}
	t.string(text, false)
	t.line = t.at
	t.skipBlank()
	return true
}
