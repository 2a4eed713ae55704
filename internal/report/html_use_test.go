package report

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/question/audit"
	"github.com/berth-scheduler/berth/internal/question/size"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// pinned has nodes n0, n1 and so on, and for each a workload that can run nowhere else.
// All but the last two have two replicas, and are the worse for losing their node.
func pinned(t *testing.T, nodes int) *sim.World {
	var machines, apps []string
	for i := range nodes {
		machines = append(machines, fixture.Node{Name: fmt.Sprint("n", i), Zone: "a"}.String())
		app := fixture.App{Kind: "Deployment", Name: fmt.Sprintf("a%d-api", i), Replicas: min(2, (nodes+1-i)/2), Pod: fmt.Sprintf("nodeSelector: {%s: n%d}", fixture.Host, i)}
		apps = append(apps, app.String())
	}
	w := wt.World(t, machines...)
	wt.Install(t, w, apps...)
	return w
}

// legendMatchesMarks compares each kind's count in the legend with the nodes drawn so.
func (p *tab) legendMatchesMarks() {
	p.Helper()
	for _, kind := range []string{"holds", "open", "barred", "down", "doomed", "gains", "loses"} {
		p.counts("#map [data-node]."+kind, p.eval(`[...document.querySelectorAll("#legend li:has(.`+kind+`) .faint")].reduce((sum, e) => sum + parseInt(e.innerText.slice(2)), 0)`))
	}
}

func testAddress(t *testing.T, browser context.Context) {
	p := openTab(t, browser, drillPage(t, pinned(t, 3), disruption.Lose{}))
	opening := p.text("#subject, #summary")
	p.search("a2-api")
	p.click("#result-0")
	p.click("#before")
	p.click(".tile.holds")
	const address = "#workload=default/Deployment/a2-api&scenario=lose+n2&state=before&node=n2"
	if got := p.eval("location.hash"); got != address {
		t.Errorf("the address is %s, want %s", got, address)
	}
	p.do(chromedp.Reload())
	p.shows("#subject, #summary, #node h3", "a2-api | Before lose n2", "| n2")
	p.travel("history.back()")
	p.counts("#node", "0")
	p.travel("history.go(-2)")
	p.shows("#subject, #summary", opening)
	p.travel(`location.hash = "workload=<b>&scenario=gone&node=n1&fill=%"`)
	p.shows("#subject, #node h3", "Whole cluster | n1")
}

func testChanges(t *testing.T, browser context.Context) {
	w := wt.World(t, fixture.Nodes("a1", "b1", "c1"))
	wt.Install(t, w, fixture.App{Kind: "Deployment", Name: "web", Replicas: 2, Pod: fixture.Apart("web", fixture.Host)}.String())
	p := openTab(t, browser, drillPage(t, w, disruption.Lose{}, "zone=a"))
	p.shows("#pods", "web-2 on c1 (new)", "web-0 on a1 (terminating)")
	if pods := p.text("#pods"); !strings.HasSuffix(pods, "web-1 on b1") {
		t.Errorf("the pod that stays is not plain, or not last: %s", pods)
	}
	p.legendMatchesMarks()
	p.click("#before")
	p.shows(".tile.doomed", "a1", "runs 1 pod", "will go down")
	p.shows("#pods", "web-0 on a1 (will leave)")
	p.click("#clear")
	p.shows("#legend", "will go down · 1 node")
	p.legendMatchesMarks()
	p.click("#after")
	p.shows(".tile.gains", "c1", "gained 1 pod")
	p.shows("#summary", "1 pod left a node, and 1 arrived on one")
	p.legendMatchesMarks()
}

func testLongSweep(t *testing.T, browser context.Context) {
	p := openTab(t, browser, drillPage(t, pinned(t, 14), disruption.Lose{}))
	p.shows("#subject, #summary", "a0-api | After "+p.text("section:nth-of-type(2) .card:first-of-type h3")+": 0 pods placed")
	p.click("section:first-of-type .card:last-of-type button")
	p.shows("#subject, #summary", "a13-api | After lose n13: 0 pods placed, 1 without a node")
	p.shows(".tile.down", "n13")
	p.counts(".tile.down", "1")
	p.click("#clear") // that scenario is mapped for one workload only
	p.shows("#summary", "After lose n0:")
}

func testTerms(t *testing.T, browser context.Context) {
	w := wt.World(t, fixture.Node{Name: "n1", Zone: "a", Labels: "disk: ssd"}.String(), fixture.Node{Name: "n2", Zone: "b", Labels: "disk: ssd", CPU: 1}.String(), fixture.Node{Name: "n3", Zone: "a"}.String())
	inZoneA := fixture.Affinity(fixture.OnNodes("{key: disk, operator: NotIn, values: [hdd]}, {key: " + fixture.Zone + ", operator: In, values: [a]}"))
	p := openTab(t, browser, planPage(t, w,
		fixture.App{Kind: "DaemonSet", Name: "agent", Millicores: 2000}.String(),
		fixture.App{Kind: "Deployment", Name: "web", Replicas: 1, Pod: "nodeSelector: {disk: ssd}, " + inZoneA}.String()))
	p.shows(".tile.barred", "n2", "its pod is Pending: less than 2 cpu free")
	if text := p.text("#cluster .tile, #legend"); strings.Contains(text, "affinity") {
		t.Errorf("the DaemonSet has no affinity: %s", text)
	}
	p.legendMatchesMarks()
	p.search("web", kb.Enter)
	p.shows("#legend", "fails node selector disk=ssd · 1 node", "fails node affinity topology.kubernetes.io/zone=a · 1 node")
	p.legendMatchesMarks()
}

func testSearch(t *testing.T, browser context.Context) {
	p := openTab(t, browser, planPage(t, pinned(t, 14), fixture.App{Kind: "Deployment", Namespace: "shop", Name: "api", Replicas: 1}.String()))
	p.search("api")
	p.shows("#result-0", "shop/Deployment/api")
	p.shows("#results .more", "12 of 15 workloads", "12 of 27 pods")
	p.click("#results .more")
	p.shows("#result-14", "a9-api workload")
	p.press(kb.Escape)
	p.search(fixture.Host+"=n1", kb.Enter)
	p.shows("#node h3", "n1")
	p.shows("#node", fixture.Host+"=n1")
}

func testLongAudit(t *testing.T, browser context.Context) {
	w := wt.World(t, fixture.Nodes("a1", "a2"), fixture.Node{Name: "idle", Zone: "b", Labels: "karpenter.sh/nodepool: spare", Spec: "taints: [{key: k, effect: NoSchedule}]"}.String())
	var apps []string
	for i := range nodemap.MostCards + 5 {
		apps = append(apps, fixture.App{Kind: "Deployment", Name: fmt.Sprint("w", i), Replicas: 1, Millicores: 1, Pod: "nodeSelector: {" + fixture.Zone + ": a}"}.String())
	}
	wt.Install(t, w, apps...)
	for _, name := range []string{"a1", "a2"} {
		w.EditNode(name, func(n *v1.Node) { n.Labels = map[string]string{v1.LabelTopologyZone: "d"} })
	}
	r, err := audit.Run(w, nil, audit.Options{Map: true})
	if err != nil {
		t.Fatal(err)
	}
	p := openTab(t, browser, func(out io.Writer) error { return AuditHTML(out, r, Origin{}) })
	p.shows("#answer h2", "RULE-DRIFT 205", "UNREACHABLE-ROOM")
	p.counts(".card", "0")
	p.click("tr:nth-of-type(2) button")
	p.shows("#subject", "pool "+p.text("tr:nth-of-type(2) button"))
	p.counts(".tile", p.text("tr:nth-of-type(2) .right"))
	p.click("section:has(.card:nth-of-type(9)) summary")
	p.shows("section > details > p", "and 5 more")
}

func testSmallScreens(t *testing.T, browser context.Context) {
	p := openTab(t, browser, drillPage(t, pinned(t, 14), disruption.Lose{}))
	inView := func(selector string) {
		t.Helper()
		if p.eval("((e, box = e.getBoundingClientRect()) => [box.top + 2, box.bottom - 2].every((y) => e.contains(document.elementFromPoint(box.left + box.width / 2, y))))(document.querySelector(`"+selector+"`))") != "true" {
			t.Errorf("%s is off the screen, or covered", selector)
		}
	}
	p.do(chromedp.EmulateViewport(1280, 600))
	p.click(".tile")
	inView(".tile:nth-of-type(4)")
	inView("#node h3")
	p.photograph("laptop")

	p.do(chromedp.EmulateViewport(390, 750))
	const card = "section:first-of-type .card:nth-of-type(2) button"
	p.click(card)
	inView("#subject")
	inView(".tile")
	p.click(".tile:nth-of-type(5)")
	inView(".tile:nth-of-type(5)")
	p.photograph("phone")
	p.click("#back")
	inView(card)
	if p.eval("document.documentElement.scrollWidth > innerWidth") == "true" {
		t.Error("the page scrolls sideways")
	}
}

func testFix(t *testing.T, browser context.Context) {
	r, err := why.Explain(fourNodes(t), wt.Manifests(t, web(3)), why.Options{Map: true})
	if err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(r.Groups[0].Fixes, func(f answer.Fix) bool { return FixCommands(f, "kubectl") != nil })
	fix, fold := r.Groups[0].Fixes[at], fmt.Sprintf(".card details:nth-of-type(%d)", at+1)
	p := openTab(t, browser, func(out io.Writer) error {
		return WhyHTML(out, r, Origin{"prod", "berth why --context prod"}, "kubectl")
	})
	p.shows(".card", "1 of 3 pods is Pending", fix.Text, "Verified: ")
	p.shows("#source, #origin code", "prod | berth why --context prod")
	p.counts("#moment", "0")

	p.eval("document.querySelector(`" + fold + "`).open = true")
	p.click(fold + " .code:last-of-type .copy")
	if got, want := p.clipboard(), strings.Join(FixCommands(fix, "kubectl"), "\n"); got != want {
		t.Errorf("copied %q, want %q", got, want)
	}
	p.shows(":focus", "Copied")
}

func testSize(t *testing.T, browser context.Context) {
	w := wt.World(t, fixture.Nodes("a1", "a2", "a3", "a4", "a5"))
	wt.Install(t, w, fixture.App{Kind: "Deployment", Name: "web", Replicas: 2, Pod: fixture.Apart("web", fixture.Host)}.String())
	r, err := size.Run(w, nil, size.Options{Map: true})
	if err != nil || r.Count() >= 5 {
		t.Fatalf("got %+v (error: %v)", r, err)
	}
	p := openTab(t, browser, func(out io.Writer) error { return SizeHTML(out, r, Origin{}) })
	p.shows("#subject, #summary", "Whole cluster | After resizing")
	p.shows(".card", fmt.Sprintf("5 today, %d proposed", r.Count()), "anti-affinity")
	p.counts(".tile:not(.down)", fmt.Sprint(r.Count()))
	p.click("#before")
	p.counts(".tile", "5")
	p.shows("#legend", "will be removed")
	p.click("section:nth-of-type(2) .card button")
	p.shows("#subject", "pool "+r.Nodes[0].Pool)
}
