package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/words"
)

// A batch is the pods of one workload that share a fate.
type batch struct {
	answer.Pod
	names []string
}

func batches(pods []answer.Pod) []batch {
	type key struct {
		status                             answer.Status
		namespace, workload, pool, message string
	}
	var list []batch
	index := map[key]int{}
	for _, pod := range pods {
		k := key{pod.Status, pod.Namespace, pod.Workload, pod.Pool, pod.Message}
		if pod.Status == answer.NeedsNode {
			k.message = "" // it differs by the nodes added before
		}
		if _, ok := index[k]; !ok {
			index[k] = len(list)
			list = append(list, batch{Pod: pod})
		}
		list[index[k]].names = append(list[index[k]].names, pod.Name)
	}
	return list
}

func (b batch) subject() string {
	if b.Kind == kinds.Pod {
		return b.Namespace + "/" + b.Name
	}
	return words.Count(len(b.names), "pod") + " of " + b.Namespace + "/" + b.Workload
}

func planUnplaced(p *Printer, all []batch, pools []string) {
	const limit = 40
	for _, section := range []struct {
		status answer.Status
		title  Span
	}{
		{answer.Pending, Bad("Pending:")},
		{answer.Rejected, Bad("Rejected:")},
		{answer.Unchecked, Caution("Unchecked:")},
		{answer.Held, Caution("Held:")},
		{answer.NeedsNode, Caution("Needs a node:")},
	} {
		shown, hidden := 0, 0
		for _, b := range all {
			if b.Status != section.status {
				continue
			}
			if shown++; shown > limit {
				hidden += len(b.names)
				continue
			}
			subject := b.subject()
			if b.Kind != kinds.Pod && b.Workload != b.Kind+"/"+b.Name {
				subject += " (" + words.List(b.names, 3) + ")"
			}
			if b.Pool != "" {
				subject += ", from pool " + b.Pool
			}
			p.Line("%s %s", section.title, subject)
			// The scheduler's words stay on one line, to be searched for.
			if b.Reasons != "" {
				p.Line("  %s", b.Reasons)
			}
			if b.Preemption != "" && b.Status == answer.Pending {
				p.Line("  %s", Faint("preemption: "+b.Preemption))
			}
			if len(pools) > 0 && b.Status == answer.Pending {
				p.Line("  %s", Faint("no new node would help: "+words.Plural(len(pools), "pool ", "pools ")+words.Series(pools, "and", 5)+words.Plural(len(pools), " is", " are")+" unsuitable or at the maximum"))
			}
			p.Blank()
		}
		if hidden > 0 {
			p.Line("%s %s more, in -o json\n", section.title, words.Number(hidden))
		}
	}
}

func planVictims(p *Printer, pods []answer.Pod) {
	var rows [][]Span
	for _, pod := range pods {
		if len(pod.Victims) > 0 {
			rows = append(rows, []Span{Plain(pod.Namespace + "/" + pod.Name), Plain("on " + pod.Node), Plain("evicts " + words.List(pod.Victims, 4))})
		}
	}
	shortTable(p, Bad("Preemption:"), rows)
}

func planOthers(p *Printer, pods []answer.Pod) {
	var rows [][]Span
	for _, b := range batches(pods) {
		detail := b.Reasons
		switch {
		case b.Pool != "":
			detail = "from pool " + b.Pool
		case b.Status == answer.Placed && len(b.names) == 1:
			detail = "on " + b.Node
		}
		rows = append(rows, []Span{Plain(b.subject()), Plain(string(b.Status)), Faint(detail)})
	}
	shortTable(p, Strong("Other pods (Pending already, or replacing victims):"), rows)
}

// shortTable writes a titled table, if it has rows, cut to what a person would read.
func shortTable(p *Printer, title Span, rows [][]Span) {
	const limit = 20
	if len(rows) == 0 {
		return
	}
	if len(rows) > limit {
		rows = append(rows[:limit], []Span{leftOut(len(rows)-limit, "more")})
	}
	p.Line("%s", title)
	p.Table("  ", rows)
	p.Blank()
}

// planTrace writes every node's verdict on a pod, best first.
func planTrace(p *Printer, pod answer.Pod) {
	if len(pod.Nodes) == 0 {
		return
	}
	scored := map[string]bool{}
	for _, v := range pod.Nodes {
		for plugin := range v.Scores {
			scored[plugin] = true
		}
	}
	plugins := slices.Sorted(maps.Keys(scored))
	header := []Span{Plain(" "), Faint("NODE"), Faint("VERDICT")}
	if len(plugins) > 0 {
		header = []Span{Plain(" "), Faint("NODE"), Faint("TOTAL").Right()}
		for _, plugin := range plugins {
			header = append(header, Faint(plugin).Right())
		}
	}
	verdicts := slices.Clone(pod.Nodes)
	slices.SortStableFunc(verdicts, func(a, b answer.NodeResult) int {
		return cmp.Or(cmp.Compare(min(1, len(a.Reasons)), min(1, len(b.Reasons))), cmp.Compare(b.Total, a.Total))
	})
	rows := [][]Span{header}
	for _, v := range verdicts {
		row := []Span{Plain(" "), Plain(v.Name)}
		if v.Name == pod.Node {
			row = []Span{Good("*"), Good(v.Name)}
		}
		switch {
		case len(v.Reasons) > 0:
			row = append(row, Faint(strings.Join(v.Reasons, ", ")))
		case len(plugins) == 0:
			row = append(row, Plain("feasible"))
		default:
			row = append(row, Strong(words.Number(int(v.Total))).Right())
			for _, plugin := range plugins {
				row = append(row, Plain(words.Number(int(v.Scores[plugin]))).Right())
			}
		}
		rows = append(rows, row)
	}
	fate := string(pod.Status)
	if pod.Node != "" {
		fate += " on " + pod.Node
	}
	if len(pod.Victims) > 0 {
		fate += " by preemption"
	}
	p.Line("%s %s", Strong(pod.Namespace+"/"+pod.Name+":"), fate)
	p.Table("", rows)
	p.Blank()
}
