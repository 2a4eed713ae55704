package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.js
	pageScript string
)

// A page is an answer laid out beside the map. The answer is plain HTML; a script draws the map from the map.
type page struct {
	Command     string
	Headline    Span
	Sections    []section
	Assumptions []string
}

// A section has a table, cards, or both.
type section struct {
	Title string
	Table [][]Span // the first row is the heading
	Cards []card
	More  int // cards left out
}

// A card is what there is to say of one workload, scenario or finding.
type card struct {
	Title  string
	Status Span
	// Workload, View and Node, where set, are what the map shows when the card is chosen.
	Workload, View, Node string
	Lines                []Span
	Folds                []fold
}

// A fold is detail that opens on demand.
type fold struct {
	Title string
	Open  bool
	Lines []Span
	Table [][]Span
	Code  []Span
}

// add keeps as many cards as open quickly. Callers put the worst first.
func (p *page) add(title string, cards []card) {
	const limit = 200
	if shown := min(limit, len(cards)); shown > 0 {
		p.Sections = append(p.Sections, section{Title: title, Cards: cards[:shown], More: len(cards) - shown})
	}
}

// tone names a span's style for the style sheet.
func tone(s Span) string {
	for name, styled := range map[string]func(string) Span{"strong": Strong, "faint": Faint, "good": Good, "caution": Caution, "bad": Bad} {
		if slices.Equal(s.style, styled("").style) {
			return name
		}
	}
	return "plain"
}

// worstFirst orders cards by their status, and otherwise leaves them as they are.
func worstFirst(cards []card) []card {
	byTone := map[string][]card{}
	for _, c := range cards {
		byTone[tone(c.Status)] = append(byTone[tone(c.Status)], c)
	}
	return slices.Concat(byTone["bad"], byTone["caution"], byTone["good"], byTone["strong"], byTone["plain"], byTone["faint"])
}

func (p *page) write(w io.Writer, a *answer.NodeMap) error {
	// The script gets numbers, since a name does not always survive an attribute unchanged.
	placeIn := func(names []string) func(string) int {
		return func(name string) int {
			return slices.IndexFunc(names, func(n string) bool { return n == name && n != "" })
		}
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"safe": Safe, "number": words.Number, "tone": tone,
		"text":     func(s Span) string { return Safe(s.text) },
		"right":    func(s Span) bool { return s.right },
		"workload": placeIn(a.Workloads), "node": placeIn(a.Nodes), "view": placeIn(a.Views),
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	err = t.Execute(out, struct {
		*page
		Policy       string
		Style        template.CSS
		Script, Data template.JS
	}{p, securityPolicy(), template.CSS(pageStyle), template.JS(pageScript), template.JS(a.JSON)})
	if err != nil {
		return err
	}
	return out.Flush()
}

// securityPolicy lets the browser use the page's one script and style sheet, load nothing, and never read a string as markup.
func securityPolicy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
		hash(pageScript), hash(pageStyle))
}

// spans gives each of some sentences one style.
func spans(style func(string) Span, texts ...string) []Span {
	var list []Span
	for _, text := range texts {
		if text != "" {
			list = append(list, style(text))
		}
	}
	return list
}

// printed returns what a part of a text report says, so that both reports use the same words.
func printed(write func(*Printer)) string {
	var text strings.Builder
	p := &Printer{out: bufio.NewWriter(&text)}
	write(p)
	_ = p.Flush() // a Builder cannot fail
	return strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", "; ")
}
