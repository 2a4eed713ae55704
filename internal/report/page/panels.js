// What stands around the map: its heading, the list of pods, and the chosen node.

function workloadSummary({ pods, reach }) {
  const waiting = pods.filter((p) => p.node === NONE).length;
  const placed = count(pods.filter((p) => runsIn(shown(), p)).length, "pod") + " placed";
  return `${joined(", ", placed, waiting && number(waiting) + " without a node")}. ${reach.unknown ? "No answer by node: " + reach.unknown : "Rules are shown for " + reach.subject}.`;
}

function clusterSummary({ nodes, marks, changes }) {
  const working = nodes.filter(works);
  const pods = working.reduce((sum, node) => sum + (node.requested.pods ?? 0), 0);
  const [left, arrived] = [changes.left, changes.arrived].map((some) => some.filter((p) => state.pool === NONE || marks.has(p.node)).length);
  const scope = nodemap.namespace ? ` of namespace ${nodemap.namespace}` : "";
  return joined(" ", `${count(pods, "pod")} on ${count(working.length, "working node")}.`,
    left + arrived > 0 && `${count(left, "pod")}${scope} ${state.after ? "left" : "will leave"} a node, and ${number(arrived)} ${state.after ? "arrived" : "will arrive"} on one.`,
    `Choose a workload${scope} to see where it runs and may go.`);
}

function drawHeading(scene) {
  const moment = state.outcome === NONE ? "" : `${state.after ? "After" : "Before"} ${scenarios[state.outcome]}: `;
  const subject = joined(" in ", nodemap.workloads[state.workload], state.pool !== NONE && "pool " + nodemap.pools[state.pool]);
  say($("subject"), subject || "Whole cluster");
  say($("summary"), moment + (scene.standing ? workloadSummary(scene.standing) : clusterSummary(scene)));
  $("clear").hidden = !subject;
  $("moment").hidden = state.outcome === NONE;
  $("before").ariaPressed = !state.after;
  $("after").ariaPressed = state.after;
  $("resource").value = state.resource;
}

const podKey = (p) => `${p.workload} ${p.node} ${p.name}`;

// withChanges gives each pod a note of what the outcome does to it, and after it adds those that have left.
function withChanges(pods, { left, arrived }) {
  const notes = new Map(state.after
    ? [...left.map((p) => [podKey(p), "gone"]), ...arrived.map((p) => [podKey(p), p.from === undefined ? "new" : "moved from " + nodemap.nodes[p.from]])]
    : left.map((p) => [podKey(p), "will leave"]));
  const all = new Map([...(state.after ? left.map((p) => ({ ...p, remark: "" })) : []), ...pods].map((p) => [podKey(p), p]));
  const rank = (p) => (p.node === NONE ? 0 : p.change ? 1 : 2);
  return [...all.values()].map((p) => ({ ...p, change: notes.get(podKey(p)) })).sort((a, b) => rank(a) - rank(b));
}

function podNote(p) {
  const note = p.change === "gone" ? p.remark || p.change : joined(", ", p.change, p.remark);
  return note && el("span", p.node === NONE ? "bad strong" : p.change ? "caution" : "faint", ` (${note})`);
}

const workloadLink = (p) => link(`${namespaceOf(p.workload)}/${p.name}`, () => choose({ workload: p.workload }, { focus: true }));
const homeless = (at) => [...at.workloads.values()].filter((w) => w.roster.nodes.includes(NONE)).flatMap(podsOf).filter((p) => p.node === NONE);

function drawPods({ standing, changes }) {
  const pods = withChanges(standing?.pods ?? [...homeless(shown()), ...(state.after ? changes.arrived : changes.left)], changes);
  $("pods").hidden = !pods.length;
  say($("pods").firstChild, `${standing ? "Pods" : state.outcome === NONE ? "Pods without a node" : "Pods that change or have no node"} (${number(pods.length)})`);
  fill($("pods").lastChild, listItems(pods, (p) => [
    standing ? p.name : workloadLink(p),
    ...(p.node === NONE ? [] : [" on ", link(nodemap.nodes[p.node], () => choose({ node: p.node }, { focus: true }))]),
    podNote(p),
  ]));
}

function drawNode({ standing, marks }) {
  const node = shown().nodes.get(state.node);
  $("node").hidden = !node;
  if (!node) return;
  const part = (title, items, render = (text) => [text]) => items.length > 0 && el("div", "", el("h4", "", title), fill(el("ul", "list"), listItems(items, render)));
  const { entry, text } = marks.get(node.id);
  const rules = standing?.rules.filter((rule) => rule.nodes.has(node.id)).map((rule) => "✕ " + rule.text) ?? [];
  const { left = [], arrived = [] } = state.outcome === NONE ? {} : allChangesOf(view(state.outcome));
  const pods = withChanges(podsOn(shown(), node.id), { left: left.filter((p) => p.node === node.id), arrived: arrived.filter((p) => p.node === node.id) });
  const close = el("button", "", "Close");
  close.addEventListener("click", () => choose({ node: NONE }, { focus: true }));
  fill($("node"), [
    el("h3", "", node.name), close,
    el("p", "faint", node.zone && node.zone + " · ", poolLink(node.pool), node.state && " · " + STATES[node.state].text),
    part(standing ? "For this workload" : "State", [entry.kind !== "barred" && text, ...rules].filter(Boolean)),
    part("Requested", Object.keys(node.allocatable), (r) => [meter(r, share(node, r), `${amount(r, node.requested[r] ?? 0)} of ${amount(r, node.allocatable[r])}`)]),
    part(nodemap.namespace || shown().partial ? "Pods shown" : "Pods", pods, (p) => [workloadLink(p), podNote(p)]),
    part("Taints", taintsOf(node)),
    part("Labels", labelsOf(node)),
  ]);
}
