package report

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
)

const (
	gutter     = 2       // between columns
	noteIndent = "     " // of what belongs to the row above
)

// Table writes rows in aligned columns, each line after indent. A row may be short, and its last cell,
// unless set right, widens no column. Nothing is cut to fit the terminal: a row takes more lines instead.
func (p *Printer) Table(indent string, rows [][]Span) {
	widths := columnWidths(rows, p.width-len(indent))
	for _, row := range rows {
		p.row(indent, row, widths)
	}
}

// NotedTable writes a heading and rows as Table does, and under the ith of those rows notes[i].
func (p *Printer) NotedTable(rows, notes [][]Span) {
	widths := columnWidths(rows, p.width)
	for i, row := range rows {
		if p.row("", row, widths); i > 0 {
			for _, note := range notes[i-1] {
				p.Paragraph(noteIndent, note)
			}
		}
	}
}

// fits reports whether every row of a table would take one line.
func (p *Printer) fits(rows [][]Span) bool {
	var text strings.Builder
	trial := &Printer{out: bufio.NewWriter(&text), width: p.width}
	trial.Table("", rows)
	_ = trial.Flush() // a Builder cannot fail
	return strings.Count(text.String(), "\n") == len(rows)
}

// columnWidths fits each column to its cells, and then narrows the widest until last cells have room to wrap in.
func columnWidths(rows [][]Span, room int) (widths []int) {
	const narrowest, forLast = 16, 28
	last := 0
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if i < len(row)-1 || cell.right {
				widths[i] = max(widths[i], cell.width())
			} else if i > 0 {
				last = max(last, min(cell.width(), forLast)+gutter)
				for word := range strings.FieldsSeq(cell.text) {
					if len(word) <= room/2 { // a longer one goes below its row
						last = max(last, len(word)+gutter)
					}
				}
			}
		}
	}
	excess := last - gutter - room
	for _, width := range widths {
		if width > 0 {
			excess += width + gutter
		}
	}
	for ; excess > 0 && len(widths) > 0 && slices.Max(widths) > narrowest; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

func (p *Printer) row(indent string, row []Span, widths []int) {
	line, used, column := "", 0, len(indent)
	endLine := func() {
		fmt.Fprintln(p.out, strings.TrimRight(line, " "))
		line, used = "", 0
	}
	// put starts a new line if the cell before has run into this place, or the terminal ends too soon.
	put := func(s Span, at int) {
		if at+s.width() > p.width {
			at = min(at, len(indent+noteIndent))
		}
		if used > 0 && used+gutter > at {
			endLine()
		}
		line, used = line+strings.Repeat(" ", at-used)+p.paint(s), at+s.width()
	}
	for i, cell := range row {
		switch {
		case cell.text == "":
		case cell.right:
			put(cell, column+max(0, widths[i]-cell.width()))
		case i > 0 && i == len(row)-1 && column < p.width:
			for _, text := range wrap(Safe(cell.text), p.width-column) {
				put(Span{text: text, style: cell.style}, column)
			}
		default:
			put(cell, column)
		}
		if widths[i] > 0 {
			column += widths[i] + gutter
		}
	}
	endLine()
}
