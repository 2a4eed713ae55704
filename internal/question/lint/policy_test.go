package lint

import (
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func policy(fields string) string {
	return "apiVersion: berth.dev/v1\nkind: Policy\npolicies:\n- {name: p, " + fields + "}\n"
}

func judged(t *testing.T, cluster, fields, manifests string) (*answer.Lint, error) {
	t.Helper()
	var options Options
	if err := options.Load(t.Context(), text(policy(fields))); err != nil {
		t.Fatal(err)
	}
	return run(t, cluster, manifests, options)
}

func TestPolicies(t *testing.T) {
	karpenter := fixture.Document(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: mixed}, spec: {template: {spec: {requirements: [` + fixture.Is("karpenter.sh/capacity-type", "In", "on-demand", "spot") + `]}}}}`)
	onDemand := "nodeSelector: {karpenter.sh/capacity-type: on-demand}"
	for _, c := range []struct {
		name, cluster, policy, breaks, says string
		keeps                               []string
	}{
		{"only on", cluster, "onlyOn: pool=secure", web(1, secure+", "+fixture.Affinity(fixture.RatherOnNodes(fixture.Is("pool", "In", "secure")))), "a1 and 2 other",
			[]string{web(1, secure+", "+onSecure), web(1, secure+", nodeSelector: {rack: r1}")}},
		{"only on, by rules alone", "", "onlyOn: pool=secure", web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("pool", "In", "secure"), fixture.Is("rack", "Exists")))), "allow a node",
			[]string{web(1, onSecure), web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("pool", "In", "secure"))))}},
		{"never on", cluster, "neverOn: pool=secure", web(1, "tolerations: [{operator: Exists}]"), "c1", []string{web(1, "")}},
		{"nodeName ignores taints", cluster, "neverOn: pool=secure", web(1, "nodeName: c1"), "nodeName", []string{web(1, "nodeName: a1")}},
		{"no annotation exempts", cluster, "neverOn: pool=secure", fixture.App{Name: "web", Replicas: 1, Pod: secure, Meta: "annotations: {" + sim.IgnoreAnnotation + ": all" + "}"}.String(), "c1", nil},
		{"spot", cluster, "neverOnSpot: true", web(1, ""), "a2", []string{web(1, "nodeSelector: {capacity: ON_DEMAND}")}},
		{"spot that a pool would add", node("a1", "karpenter.sh/capacity-type: on-demand", "") + karpenter, "neverOnSpot: true", web(1, ""), "pool mixed", []string{web(1, onDemand)}},
		{"spot, by rules alone", "", "neverOnSpot: true", web(1, fixture.Affinity(fixture.RatherOnNodes(fixture.Is("karpenter.sh/capacity-type", "In", "on-demand")))), "none of its", []string{web(1, onDemand)}},
		{"reserves", cluster, "reserves: pool=secure, workloads: {labels: team=pay}, except: [{kinds: [DaemonSet]}]", web(1, secure), "reserved",
			[]string{web(1, ""), fixture.App{Name: "web", Replicas: 1, Labels: "team: pay", Pod: secure}.String(), fixture.App{Name: "web", Kind: "DaemonSet", Pod: secure}.String()}},
		{"zones", cluster, "minZones: 2", web(2, "nodeSelector: {"+zone+": a}"), "admit 1 zone", []string{web(2, fixture.Apart("web", zone))}},
		{"budget", "", "hasBudget: true, workloads: {namespaces: [default], names: [web]}", web(2, ""), "no PodDisruptionBudget",
			[]string{web(2, "") + budget("web", "maxUnavailable: 1"), cache, fixture.App{Name: "web", Replicas: 1, Namespace: "other"}.String()}},
		{"node loss", cluster, "survives: [node]", web(3, ownByHost), "any node", []string{web(3, fixture.Affinity(fixture.RatherWithout(fixture.Term("app: web", host)))), web(2, ownByHost)}},
		{"zone loss", cluster, "survives: [zone]", web(2, ownByHost), "any zone", []string{web(2, fixture.Affinity(fixture.RatherWithout(fixture.Term("app: web", zone))))}},
		{"never runs", cluster, "survives: [node]", web(1, onSecure), "none of its pods", nil},
		{"custom resource", "", "neverOnSpot: true", "{apiVersion: x.example/v1, kind: Db, metadata: {name: db}, spec: {containers: [{name: db}]}}", "cannot be judged", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			found := of(must(judged(t, c.cluster, c.policy, c.breaks))(t), "policy/p")
			if len(found) != 1 || found[0].Severity != answer.Error || !strings.Contains(found[0].Text+found[0].Help, c.says) {
				t.Errorf("got %+v, want one error that says %q", found, c.says)
			}
			for _, manifests := range c.keeps {
				if found := of(must(judged(t, c.cluster, c.policy, manifests))(t), "policy/p"); len(found) > 0 {
					t.Errorf("raised %+v on\n%s", found, manifests)
				}
			}
		})
	}
}

func TestPolicyNeverPassesInSilence(t *testing.T) {
	if _, err := judged(t, "", "survives: [zone]", web(2, "")); err == nil || !strings.Contains(err.Error(), "--snapshot") {
		t.Errorf("an outcome that needs nodes, with none: %v", err)
	}
	found := of(must(judged(t, cluster, "neverOn: pool=secrue", web(1, secure)))(t), "policy/p")
	if len(found) != 1 || found[0].Object != "Policy/p" || !strings.Contains(found[0].Help, "pool=secure") {
		t.Errorf("a ban on no node: %+v", found)
	}
	result := must(judged(t, cluster, "hasBudget: true, workloads: {names: [wbe]}", web(2, "")))(t)
	if !strings.Contains(strings.Join(result.Assumptions, "\n"), "policy p selects none") {
		t.Errorf("a policy for no workload: %q", result.Assumptions)
	}
}

func TestBadPolicyFiles(t *testing.T) {
	for file, want := range map[string]string{
		policy("onlyon: a=b"):                                        ":4: policies[0].onlyon",
		policy("onlyOn: 'a in b'"):                                   ":4: policies[0].onlyOn",
		policy("onlyOn: 'a=b,a=c'"):                                  "no node can satisfy",
		policy("severity: note"):                                     "state an outcome",
		policy("survives: [rack]"):                                   `"node", "zone"`,
		policy("minZones: two"):                                      "minZones",
		policy("reserves: a=b"):                                      "reserved for",
		policy("hasBudget: true, except: [{}]"):                      "every workload",
		policy("hasBudget: true, workloads: {kinds: [deployment]}"):  `"Deployment"`,
		policy("hasBudget: true") + "- {name: p, hasBudget: true}\n": "Duplicate",
		policy("hasBudget: true") + "disable: [nope]\n":              ":5: disable[0]",
		strings.Replace(policy("hasBudget: true"), "v1", "v2", 1):    "berth.dev/v1",
		web(1, ""): `"Policy"`,
	} {
		if err := new(Options).Load(t.Context(), text(file)); err == nil || !strings.Contains(strings.Replace(err.Error(), "Policy: ", "", 1), want) {
			t.Errorf("%s\ngives %v, want %q", file, err, want)
		}
	}
}
