package report

import (
	"context"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/question/audit"
	"github.com/berth-scheduler/berth/internal/question/drill"
	"github.com/berth-scheduler/berth/internal/question/plan"
	"github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// fourNodes has room for web on n1 and n2. n3 is too small, and n4 is tainted.
func fourNodes(t testing.TB) *sim.World {
	return wt.World(t, fixture.Node{Name: "n1", Zone: "a"}.String(), fixture.Node{Name: "n2", Zone: "b"}.String(), fixture.Node{Name: "n3", Zone: "b", CPU: 1}.String(),
		fixture.Node{Name: "n4", Zone: "c", Spec: "taints: [{key: gpu, effect: NoSchedule}]"}.String())
}

func web(replicas int) string {
	return fixture.App{Kind: "Deployment", Name: "web", Replicas: replicas, Millicores: 2000, Pod: fixture.Apart("web", fixture.Host)}.String()
}

func planPage(t testing.TB, w *sim.World, manifests ...string) func(io.Writer) error {
	r, err := plan.Run(w, wt.Manifests(t, manifests...), plan.Options{Map: true})
	if err != nil {
		t.Fatal(err)
	}
	return func(out io.Writer) error { return PlanHTML(out, r, Origin{}) }
}

func drillPage(t testing.TB, w *sim.World, action disruption.Action, target ...string) func(io.Writer) error {
	r, err := drill.Run(w, nil, drill.Options{Action: action, Target: target, Map: true})
	if err != nil {
		t.Fatal(err)
	}
	return func(out io.Writer) error { return DrillHTML(out, r, Origin{}) }
}

func TestPageInChromium(t *testing.T) {
	browser := startBrowser(t)
	running := func(t *testing.T) *sim.World {
		w := fourNodes(t)
		wt.Install(t, w, web(2))
		return w
	}

	t.Run("plan names the rule for each node", func(t *testing.T) {
		p := openTab(t, browser, planPage(t, fourNodes(t), web(3)))
		p.shows("h1", "2 placed, 1 pending")
		p.shows("#subject", "default/Deployment/web")
		p.shows(".tile.holds", "n1", "n2", "cpu 50%", "runs 1 pod", "pod anti-affinity by kubernetes.io/hostname")
		p.shows(".tile.barred", "n3", "less than 2 cpu free", "n4", "untolerated taint gpu:NoSchedule")
		p.shows("#legend", "may be used · 0 nodes", "gpu:NoSchedule · 1 node", "runs n of its pods · 2 nodes; no more on 2: pod anti-affinity")
		p.shows("#pods", "(pending)")
		p.click("#before")
		p.counts(".tile.holds", "0")
	})

	for name, test := range map[string]func(*testing.T, context.Context){
		"the address keeps the view":            testAddress,
		"a drill shows what changes":            testChanges,
		"each weakness has its own scenario":    testLongSweep,
		"a node is told the term that it fails": testTerms,
		"search puts the exact name first":      testSearch,
		"a long audit is grouped":               testLongAudit,
		"small screens show the map":            testSmallScreens,
		"a fix can be copied":                   testFix,
		"size sets today beside the proposal":   testSize,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}

	t.Run("audit leads from a finding to its workload", func(t *testing.T) {
		w := fourNodes(t)
		wt.Install(t, w, fixture.App{Kind: "Deployment", Name: "web", Replicas: 1, Pod: "nodeSelector: {topology.kubernetes.io/zone: a}"}.String())
		w.EditNode("n1", func(n *v1.Node) { n.Labels = map[string]string{v1.LabelTopologyZone: "d"} })
		r, err := audit.Run(w, nil, audit.Options{Map: true})
		if err != nil {
			t.Fatal(err)
		}
		p := openTab(t, browser, func(out io.Writer) error { return AuditHTML(out, r, Origin{}) })
		p.shows(".card", "rule-drift")
		p.shows(".tile.holds", "n1", "fails node selector topology.kubernetes.io/zone=a")
	})

	t.Run("drill shows before and after", func(t *testing.T) {
		p := openTab(t, browser, drillPage(t, running(t), disruption.Lose{}, "n1"))
		p.shows("h1", "failed: 1 stranded")
		p.shows(".tile.down", "n1", "down (had 1 pod)")
		p.shows("#summary", "After lose n1: 1 pod placed, 1 without a node")
		p.click("#before")
		p.counts(".tile.down", "0")
		p.shows("#summary", "Before lose n1: 2 pods placed.")
	})

	t.Run("a sweep has a map for each of its worst", func(t *testing.T) {
		p := openTab(t, browser, drillPage(t, running(t), disruption.Lose{Deleted: true}))
		p.click(`section:nth-of-type(2) .card:last-of-type button`)
		p.shows("#summary", "After "+p.text(`section:nth-of-type(2) .card:last-of-type button`))
		p.shows(".tile.down", "n4", "removed")
	})

	t.Run("keyboard and search", func(t *testing.T) {
		p := openTab(t, browser, planPage(t, fourNodes(t), web(1)))
		p.press(kb.Tab, kb.Enter)
		p.shows(":focus", "n1")
		p.press(kb.ArrowRight, kb.ArrowDown)
		p.shows(":focus", "n3")
		p.shows("#node", "n3", "less than 2 cpu free", "0 of 1", "topology.kubernetes.io/zone=b")
		p.counts(`#map [tabindex="0"]`, "1")
		p.shows(".tile.open", "n2", "may be used")
		p.press(kb.Escape, kb.Escape)
		p.counts("#node", "0")
		p.shows("#subject", "Whole cluster")

		p.search("GPU")
		p.shows("#results", "n4")
		p.counts(".tile.dim", "3")
		p.press(kb.Escape)
		p.search("zzz")
		p.shows("#results", "Nothing matches")
		p.press(kb.Escape)
		p.search("web", kb.ArrowDown, kb.Enter) // past the workload, to its pod
		p.shows("#subject", "default/Deployment/web")
		p.shows(":focus", "n1", "runs 1 pod")
	})

	t.Run("both colour schemes can be read", func(t *testing.T) {
		p := openTab(t, browser, planPage(t, fourNodes(t), web(3)))
		// WCAG's relative luminance, and its least contrast for text.
		const luminance = `((c) => c.match(/[\d.]+/g).slice(0, 3).map((v) => v / 255).reduce((sum, v, i) =>
			sum + [0.2126, 0.7152, 0.0722][i] * (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4), 0.05))`
		const background = luminance + "(getComputedStyle(document.body).backgroundColor)"
		const worst = `Math.min(...[...document.querySelectorAll("h1, h2, p, .verdict > :last-child, .mark:not(.holds)")].map((e) => ` +
			luminance + `(getComputedStyle(e).color) / ` + background + `).map((ratio) => Math.max(ratio, 1 / ratio)))`
		for _, scheme := range []string{"light", "dark"} {
			p.prefer(scheme)
			if dark := p.eval(background+" < 0.2") == "true"; dark != (scheme == "dark") {
				t.Errorf("the page does not follow a preference for %s", scheme)
			}
			if contrast, err := strconv.ParseFloat(p.eval(worst), 64); err != nil || contrast < 4.5 {
				t.Errorf("%s: a contrast of %.1f (error: %v)", scheme, contrast, err)
			}
		}
		p.click("#theme")
		if p.eval(background+" < 0.2") == "true" {
			t.Error("the button does not override the preference")
		}
	})

	t.Run("names stay text", func(t *testing.T) {
		const hostile = `</script><img src=x onerror=alert(1)><!--"'&amp;`
		snapshot := wt.Snapshot(t, fixture.Node{Name: "n1", Zone: "a"}.String(), "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}")
		for _, object := range snapshot.Objects {
			if o, ok := object.(*v1.Node); ok {
				o.Name, o.Labels = hostile+"\u202e", map[string]string{v1.LabelTopologyZone: hostile, hostile: hostile}
				o.Annotations = map[string]string{"note": "hunter2"}
				o.Spec.Taints = []v1.Taint{{Key: hostile, Effect: v1.TaintEffectNoSchedule}}
			}
		}
		snapshot.Pods[0].Name = hostile + "\r\xff"
		p := openTab(t, browser, planPage(t, wt.Load(t, snapshot), fixture.Classes))
		p.click(".tile")
		p.search("<img")
		for _, selector := range []string{".card", "#subject", ".zone h3", "#legend", "#pods", "#node", "#results"} {
			p.shows(selector, hostile)
		}
		p.shows(".tile", hostile+`\u202e`)
		if got := p.eval(`[document.images.length, document.scripts.length, document.documentElement.outerHTML.includes("hunter2")]`); got != "0,2,false" {
			t.Errorf("images, scripts, and whether an annotation shows: %s", got)
		}
	})

	t.Run("a set is read as its difference from another", func(t *testing.T) {
		var documents []string
		for i := range 100 {
			name := "n" + strconv.Itoa(i)
			documents = append(documents, fixture.Node{Name: name, Zone: "a"}.String(), fixture.App{Kind: "Pod", Name: name, Millicores: 3000, Pod: "nodeName: " + name}.String())
		}
		p := openTab(t, browser, planPage(t, wt.World(t, documents...), fixture.Classes))
		p.search("Pod/n57", kb.Enter)
		p.shows("#legend", "runs n of its pods · 1 node", "less than 3 cpu free · 99 nodes")
		p.search("n57", kb.ArrowDown, kb.Enter)
		p.shows("#node", "n57", "runs 1 pod")
	})

	t.Run("a large cluster is drawn as cells", func(t *testing.T) {
		p := openTab(t, browser, drillPage(t, wt.Load(t, wt.Fleet(300)), disruption.Lose{}, "zone=zone-1"))
		p.counts("#map .mark", "300")
		p.counts("#map .mark.down", "100")
		p.shows("#legend", "down · 100 nodes")
		p.legendMatchesMarks()
		p.counts("#map .mark:empty", "0") // colour never speaks alone
		p.search("node-299", kb.Enter)
		p.shows("#node", "node-299", "team-")
		p.photograph("large")
		p.click("#clear")
		p.shows("#summary", "9,000 pods on 200 working nodes")
	})
}

func TestPageIsTheSameEachTime(t *testing.T) {
	var first, second strings.Builder
	for _, out := range []io.Writer{&first, &second} {
		if err := planPage(t, fourNodes(t), web(3))(out); err != nil {
			t.Fatal(err)
		}
	}
	if first.String() != second.String() {
		t.Error("two pages of one plan differ")
	}
}

// BenchmarkOpen times a drill of 5,000 nodes and 150,000 pods from navigation to the first painted frame.
func BenchmarkOpen(b *testing.B) {
	browser, w := startBrowser(b), wt.Load(b, wt.Fleet(5000))
	for _, c := range []struct {
		name   string
		target []string
	}{{"zone", []string{"zone=zone-0"}}, {"sweep", nil}} {
		b.Run(c.name, func(b *testing.B) {
			p := openTab(b, browser, drillPage(b, w, disruption.Lose{}, c.target...))
			const painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(true))))"
			for b.Loop() {
				p.do(chromedp.Navigate(p.url))
				if _, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](painted, chromedp.EvalAwaitPromise)); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(p.work(), "page-cpu-s")
			p.counts("#map .mark", "5000")
			size, _ := strconv.ParseFloat(p.eval("document.documentElement.outerHTML.length"), 64)
			b.ReportMetric(size/(1<<20), "MiB")
			p.photograph(c.name)
		})
	}
}
