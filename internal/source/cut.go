package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// A cutter splits a stream of YAML and JSON documents into pieces without parsing
// it, and holds only the piece at hand. Offsets count from the start of that piece.
type cutter struct {
	in     io.Reader
	err    error         // from in; io.EOF at its end
	buffer []byte        // backs data
	data   []byte        // read but not yet cut
	at     object.Origin // of data[0]
	budget *budget

	// emit receives each piece, valid until it returns, and says whether to go on.
	emit  func(text []byte, at object.Origin, isJSON bool, from *list) bool
	first *list
}

var errStopped = errors.New("stopped")

func (c *cutter) run() error {
	var err error
	for err == nil && c.has(0) {
		start := c.skipFiller(0)
		c.has(start + headLength)
		if fault := otherFormat(c.data[start:min(start+headLength, len(c.data))]); fault != nil {
			c.drop(start)
			fault.Origin, err = c.at, fault
		} else if c.startsJSON(start) {
			c.drop(start)
			err = c.jsonDocument()
		} else {
			err = c.yamlDocument()
		}
	}
	switch {
	case c.err != nil && !errors.Is(c.err, io.EOF):
		return c.err // the real cause of what looks cut short
	case errors.Is(err, errStopped):
		return nil
	}
	return err
}

// more reads further input, and reports whether there was any.
func (c *cutter) more() bool {
	if c.err != nil {
		return false
	}
	if len(c.data) >= maxPiece {
		c.err = &Error{Origin: c.at, Cause: fmt.Sprintf("this document is over the limit of %d MiB", maxPiece>>20)}
		return false
	}
	// Doubling keeps the cost of scanning a piece afresh after each read linear.
	// Most files are small, so the buffer starts so.
	if size := min(max(2*len(c.data), 16<<10, len(c.buffer), min(4*len(c.buffer), 256<<10)), maxPiece); size > len(c.buffer) {
		c.buffer = make([]byte, size)
	}
	had := copy(c.buffer, c.data)
	filled := had
	for filled < len(c.buffer) && c.err == nil {
		var n int
		n, c.err = c.in.Read(c.buffer[filled:])
		filled += n
	}
	c.data = c.buffer[:filled]
	breakAtReturns(c.data[max(had-1, 0):])
	return filled > had
}

// breakAtReturns turns each carriage return that ends a line by itself into a line feed.
func breakAtReturns(text []byte) {
	for i := bytes.IndexByte(text, '\r'); i >= 0 && i+1 < len(text); i = bytes.IndexByte(text, '\r') {
		if text[i+1] != '\n' {
			text[i] = '\n'
		}
		text = text[i+1:]
	}
}

func (c *cutter) has(offset int) bool {
	for offset >= len(c.data) {
		if !c.more() {
			return false
		}
	}
	return true
}

// byteAt returns 0 past the end of the input.
func (c *cutter) byteAt(offset int) byte {
	if !c.has(offset) {
		return 0
	}
	return c.data[offset]
}

// lineAt returns the rest of the line, with its line feed. It is empty at the end of the input.
func (c *cutter) lineAt(offset int) []byte {
	for {
		if n := bytes.IndexByte(c.data[offset:], '\n'); n >= 0 {
			return c.data[offset : offset+n+1]
		}
		if !c.more() {
			return c.data[offset:]
		}
	}
}

func (c *cutter) drop(n int) {
	c.at.Line += bytes.Count(c.data[:n], []byte("\n"))
	c.data = c.data[n:]
}

func (c *cutter) cut(n int, isJSON bool, from *list) error {
	if err := c.budget.documents.spend(1); err != nil {
		return err
	}
	if !c.emit(c.data[:n], c.at, isJSON, from) {
		return errStopped
	}
	c.drop(n)
	return nil
}

func (c *cutter) newList(before []byte) *list {
	l := &list{before: typeOf(before).ofItems()}
	c.first = cmp.Or(c.first, l)
	return l
}

// skipFiller steps over white space, byte-order marks between joined files, and
// the comments and spare commas that kubectl lets pass in JSON.
func (c *cutter) skipFiller(offset int) int {
	for c.has(offset) {
		switch b := c.data[offset]; {
		case b == '#':
			offset += len(c.lineAt(offset))
		case b == ' ' || b == '\n' || b == '\r' || b == '\t' || b == ',':
			offset++
		case b == 0xEF && c.byteAt(offset+1) == 0xBB && c.byteAt(offset+2) == 0xBF:
			offset += 3
		default:
			return offset
		}
	}
	return offset
}

// startsJSON tells JSON from YAML's flow style by whether the first key has quotes.
func (c *cutter) startsJSON(offset int) bool {
	return c.byteAt(offset) == '{' && c.byteAt(c.skipFiller(offset+1)) == '"'
}

// valueEnd returns the end of the JSON value at offset.
func (c *cutter) valueEnd(offset int) (int, error) {
	end := rawjson.End(c.data, offset)
	for end < 0 && c.more() {
		end = rawjson.End(c.data, offset)
	}
	if end > offset {
		return end, nil
	}
	c.drop(offset)
	if end < 0 {
		return 0, &Error{Origin: c.at, Cause: "invalid JSON: the input ends before the value that starts here does", Help: "look for a missing quote or bracket, or a file that was cut short"}
	}
	return 0, &Error{Origin: c.at, Cause: "invalid JSON: a bracket closes where a value should be"}
}

func (c *cutter) jsonDocument() error {
	var items *list
	var envelope []byte
	offset := c.skipFiller(1)
	for c.byteAt(offset) != '}' {
		nameEnd, err := c.valueEnd(offset)
		if err != nil {
			return err
		}
		value := c.skipFiller(nameEnd)
		if c.byteAt(value) == ':' {
			value = c.skipFiller(value + 1)
		}
		if c.byteAt(value) == '[' && items == nil && string(c.data[offset:nameEnd]) == `"items"` {
			envelope = slices.Concat(c.data[:value], []byte("[]"))
			items = c.newList(envelope)
			offset, err = 0, c.jsonItems(value+1, items)
		} else {
			offset, err = c.valueEnd(value)
		}
		if err != nil {
			return err
		}
		offset = c.skipFiller(offset)
	}
	if items == nil {
		return c.cut(offset+1, true, nil)
	}
	items.envelope = append(envelope, c.data[:offset+1]...)
	c.drop(offset + 1)
	return c.budget.documents.spend(1)
}

func (c *cutter) jsonItems(offset int, from *list) error {
	var like []byte // an earlier item: most are much like the one before
	for c.drop(c.skipFiller(offset)); c.byteAt(0) != ']'; c.drop(c.skipFiller(0)) {
		end := rawjson.EndLike(c.data, like)
		if end < 0 {
			var err error
			if end, err = c.valueEnd(0); err != nil {
				return err
			}
			if c.data[0] == '{' && end <= batchBytes {
				like = append(like[:0], c.data[:end]...)
			}
		}
		if err := c.cut(end, true, from); err != nil {
			return err
		}
	}
	c.drop(1)
	return nil
}

// markerLength is that of the mark with which the line starts or ends a YAML document, or 0.
func markerLength(line []byte) int {
	rest := bytes.TrimPrefix(line, []byte("\uFEFF"))
	if len(rest) >= 3 && (string(rest[:3]) == "---" && !bytes.HasPrefix(rest[3:], []byte("-")) || string(rest[:3]) == "..." && isBlank(rest[3:])) {
		return len(line) - len(rest) + 3
	}
	return 0
}

func isBlank(line []byte) bool {
	i := rawjson.SkipSpace(line, 0)
	return i == len(line) || line[i] == '#'
}

// itemIndent returns the column of the dash that starts a sequence's item, or -1.
func itemIndent(line []byte) int {
	i := rawjson.SkipSpace(line, 0)
	if i+1 < len(line) && line[i] == '-' && line[i+1] <= ' ' {
		return i
	}
	return -1
}

var anchorPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(^|[:,\[{-]) *&[\w-]+\s`) })

// mayHoldAnchor errs toward true. Later items may refer to an anchor, so a list is not cut after one.
func mayHoldAnchor(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '&')
		if i < 0 {
			return false
		}
		end := len(text)
		if n := bytes.IndexByte(text[i:], '\n'); n >= 0 {
			end = i + n + 1
		}
		if anchorPattern().Match(text[bytes.LastIndexByte(text[:i], '\n')+1 : end]) {
			return true
		}
		text = text[end:]
	}
}

// yamlDocument cuts up to and including the next document marker.
func (c *cutter) yamlDocument() error {
	offset, started, cuttable := 0, false, true
	for line := c.lineAt(0); len(line) > 0 && markerLength(line) == 0; line = c.lineAt(offset) {
		offset += len(line)
		if !started {
			if template, ok := bytes.CutPrefix(line, []byte("# Source: ")); ok {
				c.at.Template = string(bytes.TrimSpace(template))
			}
			started = !isBlank(line) && line[0] != '%'
		}
		if cuttable && bytes.HasPrefix(line, []byte("items:")) && isBlank(line[len("items:"):]) {
			cuttable = false
			if first := c.skipBlankLines(offset); itemIndent(c.lineAt(first)) >= 0 && !mayHoldAnchor(c.data[:offset]) {
				if finished, err := c.yamlList(first); finished || err != nil {
					return err
				}
				offset = 0
			}
		}
	}
	if !started {
		c.drop(offset)
		if err := c.budget.documents.spend(1); err != nil {
			return err
		}
	} else if err := c.cut(offset, false, nil); err != nil {
		return err
	}
	c.drop(markerLength(c.lineAt(0)))
	c.at.Template = ""
	return nil
}

func (c *cutter) skipBlankLines(offset int) int {
	for line := c.lineAt(offset); len(line) > 0 && isBlank(line); line = c.lineAt(offset) {
		offset += len(line)
	}
	return offset
}

// yamlList cuts the items that start at offset, and the rest of their list. If
// it meets an anchor it stops, leaving what remains in the form of a shorter list.
func (c *cutter) yamlList(offset int) (finished bool, err error) {
	head := &piece{Origin: c.at, text: bytes.Clone(c.data[:offset])}
	before, _, fault := head.toJSON(nil)
	if fault != nil {
		return false, fault
	}
	items := c.newList(before)
	c.drop(offset)

	for indent := itemIndent(c.lineAt(0)); itemIndent(c.lineAt(0)) == indent; {
		end := len(c.lineAt(0))
		for line := c.lineAt(end); len(line) > 0 && (line[min(indent, len(line)-1)] == ' ' && rawjson.SkipSpace(line, 0) > indent || isBlank(line)); line = c.lineAt(end) {
			end += len(line)
		}
		if mayHoldAnchor(c.data[:end]) {
			c.data = slices.Concat(head.text, c.data)
			c.at.Line -= bytes.Count(head.text, []byte("\n"))
			return false, nil
		}
		c.data[indent] = ' ' // without its dash, an item is a document
		if err := c.cut(end, false, items); err != nil {
			return false, err
		}
	}

	// A second apiVersion starts another list, as "kubectl get >> file" leaves them.
	end, versioned := 0, rawjson.Get(before, "apiVersion") != nil
	for line := c.lineAt(0); len(line) > 0 && markerLength(line) == 0 && (!versioned || !bytes.HasPrefix(line, []byte("apiVersion:"))); line = c.lineAt(end) {
		end += len(line)
	}
	if first := c.skipBlankLines(0); first < end && (c.data[first] == ' ' || itemIndent(c.lineAt(first)) >= 0) {
		c.drop(first)
		return false, &Error{Origin: c.at, Cause: "invalid YAML: this line is out of step with the list's items", Help: "check its indentation"}
	}
	whole := &piece{Origin: c.at, text: slices.Concat(head.text, c.data[:end])}
	whole.Line -= bytes.Count(head.text, []byte("\n"))
	if items.envelope, _, fault = whole.toJSON(nil); fault != nil {
		return false, fault
	}
	if typeOf(items.envelope).kind == "" {
		return false, &Error{Origin: c.at, Cause: "the list ends here without a kind", Help: "the file may have been cut short"}
	}
	c.drop(end)
	return true, c.budget.documents.spend(1)
}
