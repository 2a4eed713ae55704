package report

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/berth-scheduler/berth/internal/words"
)

// A Span is a piece of text in one style.
type Span struct {
	text  string
	style ansi.Style
	right bool
}

// Plain is text with no style.
func Plain(text string) Span { return Span{text: text} }

// Strong is text to look at first.
func Strong(text string) Span { return Span{text: text, style: ansi.Style{}.Bold()} }

// Faint is text that can be skipped.
func Faint(text string) Span { return Span{text: text, style: ansi.Style{}.Faint()} }

// Good is text that says all is well.
func Good(text string) Span { return coloured(text, ansi.Green) }

// Caution is text about something that may matter.
func Caution(text string) Span { return coloured(text, ansi.Yellow) }

// Bad is text about a failure.
func Bad(text string) Span { return coloured(text, ansi.Red) }

func coloured(text string, colour ansi.BasicColor) Span {
	return Span{text: text, style: ansi.Style{}.ForegroundColor(colour)}
}

// Right sets a table's cell against the right edge of its column, as suits numbers.
func (s Span) Right() Span {
	s.right = true
	return s
}

// A Printer writes lines and tables for a person to read. Call Flush at the end.
type Printer struct {
	out    *bufio.Writer
	colour bool
	width  int // of the terminal
}

// NewPrinter returns a Printer that uses colour if w is a terminal and NO_COLOR is not set.
func NewPrinter(w io.Writer) *Printer {
	return &Printer{out: bufio.NewWriterSize(w, 16<<10), colour: colorprofile.Detect(w, os.Environ()) >= colorprofile.ANSI, width: widthOf(w)}
}

// pipeWidth suits a file, or a CI system's log.
const pipeWidth = 120

// widthOf is COLUMNS, or else the width of the terminal that w is.
func widthOf(w io.Writer) int {
	const narrowest = 40
	width, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	if file, ok := w.(*os.File); ok && width <= 0 {
		width, _, _ = term.GetSize(int(file.Fd()))
	}
	if width <= 0 {
		return pipeWidth
	}
	return max(width, narrowest)
}

// Line formats as fmt.Printf does, and ends the line. Give a Span to %s to style
// it. Spans, strings, errors and Stringers are made [Safe]; the format is not.
func (p *Printer) Line(format string, args ...any) {
	shown := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case Span:
			shown[i] = p.paint(arg)
		case int, int32, int64, float64:
			shown[i] = arg
		default:
			shown[i] = Safe(fmt.Sprint(arg))
		}
	}
	fmt.Fprintf(p.out, format+"\n", shown...)
}

// Blank writes an empty line.
func (p *Printer) Blank() { p.spans("") }

// spans writes a line that needs no formatting. Flush reports any error.
func (p *Printer) spans(indent string, spans ...Span) {
	_, _ = p.out.WriteString(indent)
	for _, s := range spans {
		_, _ = p.out.WriteString(p.paint(s))
	}
	_ = p.out.WriteByte('\n')
}

// Paragraph writes text broken between words to fit a terminal, each line after indent.
func (p *Printer) Paragraph(indent string, s Span) {
	const readable = 110
	for _, line := range wrap(Safe(s.text), min(readable, p.width)-len(indent)) {
		p.spans(indent, Span{text: line, style: s.style})
	}
}

// wrap breaks at spaces only: names with hyphens must survive being copied.
func wrap(text string, width int) []string {
	var lines []string
	for len(text) > width {
		cut := strings.LastIndexByte(text[:width+1], ' ')
		if cut <= 0 { // a word that is too long gets a line of its own
			if cut = strings.IndexByte(text[1:], ' ') + 1; cut == 0 {
				break
			}
		}
		lines, text = append(lines, text[:cut]), text[cut+1:]
	}
	return append(lines, text)
}

// next suggests the command to run after this one.
func (p *Printer) next(command string) { p.Line("%s %s", Faint("next:"), command) }

// qualified names an object that may have no namespace.
func qualified(namespace, object string) string { return strings.TrimPrefix(namespace+"/"+object, "/") }

// leftOut ends a list that was cut short: "and 3 more, in -o json".
func leftOut(n int, what string) Span {
	return Faint("and " + words.Number(n) + " " + what + ", in -o json")
}

// headline styles the tally that ends a report.
func headline(text string, badNews bool) Span {
	if badNews {
		return Bad(text)
	}
	return Good(text)
}

// Flush writes what is buffered, and returns the first error that any write met.
func (p *Printer) Flush() error { return p.out.Flush() }

func (s Span) width() int { return ansi.StringWidth(Safe(s.text)) }

func (p *Printer) paint(s Span) string {
	if !p.colour || len(s.style) == 0 || s.text == "" {
		return Safe(s.text)
	}
	return s.style.Styled(Safe(s.text))
}
