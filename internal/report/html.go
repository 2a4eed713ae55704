package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/words"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/*.js
	scriptFiles embed.FS
)

// pageScript joins the script's files, in the order in which they must run.
func pageScript() string {
	var script strings.Builder
	for _, name := range []string{"text", "nodemap", "state", "scene", "map", "panels", "answer", "search", "main"} {
		text, _ := scriptFiles.ReadFile("page/" + name + ".js") // embedded, so it cannot fail
		script.Write(text)
	}
	return script.String()
}

// An Origin says where a page comes from. It must hold no credential.
type Origin struct{ Cluster, Command string }

// A page is an answer laid out beside the map. The answer is plain HTML, and a script draws the map.
type page struct {
	Origin
	Question    string
	Headline    Span
	Sections    []section
	Assumptions []string
	// Opening is what the map shows at first. If unset, it is the first workload on show.
	Opening aim
}

// An aim is what the map shows when a card or row is chosen. Any part may be unset.
type aim struct{ Workload, View, Node, Pool string }

// A section has a table, cards, or both.
type section struct {
	Title  string
	Closed bool
	Table  []row
	Cards  []card
	More   int // cards left out
}

// Count is how many cards there are to be had.
func (s section) Count() int { return len(s.Cards) + s.More }

// A row is one of a table, whose first is its heading.
type row struct {
	Cells []Span
	Aim   aim
}

func cells(list ...Span) row { return row{Cells: list} }

// A card is what there is to say of one workload, scenario or finding.
type card struct {
	Title  string
	Status Span
	Aim    aim
	Lines  []Span
	Folds  []fold
}

// A fold is detail that opens on demand.
type fold struct {
	Title string
	Open  bool
	Lines []Span
	Table []row
	// Diff and Commands each have a button to copy them.
	Diff, Commands []Span
}

// add gives some cards, if there are any, a section. Callers put the worst first.
func (p *page) add(title string, cards []card) { p.addSection(section{Title: title, Cards: cards}) }

func (p *page) addSection(s section) {
	if shown := min(nodemap.MostCards, len(s.Cards)); shown > 0 {
		s.Cards, s.More = s.Cards[:shown], len(s.Cards)-shown
		p.Sections = append(p.Sections, s)
	}
}

// firstWorkload is the aim of the first card on show whose workload is on the map.
func (p *page) firstWorkload(m *answer.NodeMap) aim {
	for _, s := range p.Sections {
		for _, c := range s.Cards {
			if !s.Closed && placeIn(m.Workloads, c.Aim.Workload) >= 0 {
				return aim{Workload: c.Aim.Workload, View: c.Aim.View}
			}
		}
	}
	return aim{}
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

// placeIn returns -1 for a name that is unset, or not on the map.
func placeIn(names []string, name string) int {
	if name == "" {
		return -1
	}
	return slices.Index(names, name)
}

func (p *page) write(w io.Writer, a *answer.NodeMap) error {
	p.Opening = cmp.Or(p.Opening, p.firstWorkload(a))
	// The script gets numbers, since a name does not always survive an attribute unchanged.
	numbers := func(at aim) string {
		return fmt.Sprint(placeIn(a.Workloads, at.Workload), placeIn(a.Views, at.View), placeIn(a.Nodes, at.Node), placeIn(a.Pools, at.Pool))
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"safe": Safe, "number": words.Number, "tone": tone,
		"text":  func(s Span) string { return Safe(s.text) },
		"right": func(s Span) bool { return s.right },
		"lines": func(text string) []Span { return spans(Plain, text) },
		"aim":   numbers,
		"onMap": func(at aim) bool { return numbers(at) != numbers(aim{}) },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	out, script := bufio.NewWriter(w), pageScript()
	err = t.Execute(out, struct {
		*page
		Policy       string
		Style        template.CSS
		Script, Data template.JS
	}{p, securityPolicy(script), template.CSS(pageStyle), template.JS(script), template.JS(a.JSON)})
	if err != nil {
		return err
	}
	return out.Flush()
}

// securityPolicy lets the browser use the page's one script and style sheet, load nothing, and never read a string as markup.
func securityPolicy(script string) string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
		hash(script), hash(pageStyle))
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
	p := &Printer{out: bufio.NewWriter(&text), width: pipeWidth}
	write(p)
	_ = p.Flush() // a Builder cannot fail
	return strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", "; ")
}
