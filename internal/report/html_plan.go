package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/words"
)

// PlanHTML writes a plan as a page. The map has the cluster before, and then after.
func PlanHTML(w io.Writer, r *answer.Plan, origin Origin) error {
	p := page{Origin: origin, Question: "plan", Headline: planHeadline(r), Assumptions: r.Assumptions}
	pods := map[string][]answer.Pod{}
	for _, pod := range r.Pods {
		key := nodemap.Key(pod.Namespace, pod.Workload)
		pods[key] = append(pods[key], pod)
	}
	var cards []card
	for _, wl := range r.Workloads {
		key := nodemap.Key(wl.Namespace, wl.Workload)
		_, style := planMark(wl)
		c := card{Title: key, Aim: aim{Workload: key}, Status: style(planChange(wl) + ": " + cmp.Or(podCounts(wl.PodCounts), "no new pods"))}
		if zones, _ := spread(wl.Zones, "zone", 120); zones != "" {
			c.Lines = append(c.Lines, Faint(zones))
		}
		c.Lines = slices.Concat(c.Lines, planNotes(wl), podLines(pods[key]))
		cards = append(cards, c)
	}
	p.addDoubts(r.Doubts, answer.DoubtUnchecked)
	p.add("Refused", refusalCards(r.Refused))
	p.add("Workloads", worstFirst(cards))

	var others []card
	for _, b := range batches(r.Others) {
		style := Caution
		if b.Status == answer.Placed {
			style = Good
		}
		others = append(others, card{Title: b.subject(), Aim: aim{Workload: nodemap.Key(b.Namespace, b.Workload)}, Status: style(string(b.Status)), Lines: spans(Plain, b.Message)})
	}
	p.add("Other pods: Pending already, or replacing victims", worstFirst(others))
	return p.write(w, r.Map)
}

func planHeadline(r *answer.Plan) Span {
	return headline(printed(func(p *Printer) { planTotals(p, r) }), !r.OK())
}

// podLines says why pods of one workload have no node, and whom the others evict.
func podLines(pods []answer.Pod) []Span {
	const limit = 5
	var lines []Span
	unplaced := slices.DeleteFunc(batches(pods), func(b batch) bool { return b.Status == answer.Placed })
	for _, b := range unplaced[:min(limit, len(unplaced))] {
		heading := fmt.Sprintf("%s: %s", b.Status, words.List(b.names, 3))
		if b.Pool != "" {
			heading += ", from pool " + b.Pool
		}
		lines = append(append(lines, Strong(heading)), spans(Plain, b.Reasons)...)
	}
	if more := len(unplaced) - limit; more > 0 {
		lines = append(lines, leftOut(more, words.Plural(more, "more reason", "more reasons")))
	}
	var victims []string
	for _, pod := range pods {
		victims = append(victims, pod.Victims...)
	}
	if len(victims) > 0 {
		lines = append(lines, Bad("evicts "+words.List(victims, limit)))
	}
	return lines
}

func refusalCards(refusals []answer.Refusal) []card {
	var cards []card
	for _, r := range refusals {
		cards = append(cards, card{
			Title: qualified(r.Namespace, r.Object), Status: Bad("it would not go through"),
			Lines: []Span{Plain(r.Message), Faint(fmt.Sprintf("%s:%d", r.File, r.Line))},
		})
	}
	return cards
}
