// Drawing the nodes and their legend, and moving among them.

const MOST_TILES = 48; // more nodes are drawn as small cells
const MOST_IN_VIEW = 700; // and more than these, smaller still

let buttons = []; // the nodes, in the map's order

const nodeOf = (button) => Number(button.dataset.node);
const tabStop = () => buttons.find((b) => b.tabIndex === 0);
const mark = ({ kind, sign }, tag = "span") => el(tag, "mark " + kind, sign);
const fullness = (node) => (state.resource === FULLEST ? Math.max(0, ...Object.keys(node.allocatable).map((r) => share(node, r))) : share(node, state.resource));

function meter(resource, part, text = percent(part)) {
  const bar = el("i", part >= 0.9 ? "tight" : "");
  bar.style.setProperty("--fill", percent(Math.min(part, 1)));
  return el("span", "meter", el("span", "", resource), bar, el("span", "", text));
}

function tile(node, m) {
  const metered = state.resource === FULLEST
    ? new Set(["cpu", "memory", ...Object.keys(node.allocatable).filter((r) => /\/(gpu|devices)$/.test(r) || share(node, r) > 0.5)])
    : [state.resource];
  const unusual = m.entry !== STATES[node.state] && STATES[node.state]?.text;
  return el("button", "tile " + m.kind,
    el("span", "name", el("b", "", node.name), el("span", "faint", joined(", ", node.pool, unusual))),
    ...[...metered].filter((r) => node.allocatable[r]).map((r) => meter(r.endsWith("/devices") ? r.split(".")[0] : r.split("/").pop(), share(node, r))),
    m.text && el("span", "verdict", m.sign && mark(m), el("span", "", m.text)));
}

function cell(node, m) {
  const button = mark(m, "button");
  const full = fullness(node);
  button.style.setProperty("--fill", percent(full));
  button.title = button.ariaLabel = visible(joined(", ", node.name, percent(full) + " full", m.text));
  return button;
}

function headcount(nodes) {
  const [up, kept] = [works, (node) => node.state !== "removed"].map((test) => nodes.filter(test).length);
  return joined(", ", up < kept ? `${number(up)} of ${count(kept, "node")} up` : count(kept, "node"), kept < nodes.length && number(nodes.length - kept) + " removed");
}

function zoneFacts(nodes, standing) {
  const working = nodes.filter(works);
  const total = (of) => working.reduce((sum, node) => sum + (of(node) ?? 0), 0);
  const resource = state.resource || "cpu";
  const room = total((node) => node.allocatable[resource]);
  return joined(" · ",
    headcount(nodes),
    standing ? count(total((node) => standing.here.get(node.id)?.length), "pod") : room && `${resource} ${percent(total((node) => node.requested[resource]) / room)}`);
}

function poolLink(pool) {
  return link(pool, () => choose({ pool: nodemap.pools.indexOf(pool), node: NONE }, { focus: true }));
}

function drawZone(name, nodes, scene) {
  const zone = el("div", "zone", el("h3", "", name || "No zone", el("span", "", zoneFacts(nodes, scene.standing))));
  // Among thousands of nodes, those with the workload's pods come first, or they would never be found.
  const holders = scene.standing && scene.nodes.length > MOST_IN_VIEW ? [...scene.standing.pods, ...scene.changes.left] : [];
  const leading = new Set(holders.map((p) => p.node));
  const tiles = scene.nodes.length <= MOST_TILES && zone.appendChild(el("div", "tiles"));
  // Tiles of removed nodes come last, or a cluster that is replaced would open on those alone.
  const gone = (node) => tiles && node.state === "removed";
  for (const [pool, inPool] of [nodes.filter((node) => !gone(node)), nodes.filter(gone)].flatMap((some) => grouped(some, "pool"))) {
    if (!tiles) zone.appendChild(el("h4", "", poolLink(pool), " · " + headcount(inPool))).firstChild.tabIndex = -1;
    const grid = tiles || zone.appendChild(el("div", "cells"));
    for (const node of inPool.sort((a, b) => leading.has(b.id) - leading.has(a.id) || byName(a.name, b.name))) {
      const button = (tiles ? tile : cell)(node, scene.marks.get(node.id));
      button.tabIndex = -1;
      button.dataset.node = node.id;
      buttons.push(grid.appendChild(button));
    }
  }
  return zone;
}

function drawMap(scene) {
  buttons = [];
  $("map").classList.toggle("dense", scene.nodes.length > MOST_IN_VIEW);
  fill($("map"), grouped(scene.nodes, "zone").map(([name, nodes]) => drawZone(name, nodes, scene)));
}

function drawLegend({ nodes, standing, marks }) {
  const bearers = new Map([...Map.groupBy(marks.values(), (m) => m.entry), ...Map.groupBy(marks.values(), (m) => m.overlay)]);
  if (standing && !standing.reach.unknown && !bearers.has(OPEN)) bearers.set(OPEN, []); // that there is none is worth saying
  const order = [HOLDS, OPEN, UNKNOWN, ...(standing?.lettered ?? []), ...Object.values(STATES), ...Object.values(FATES), EDITED, GAINS, LOSES];
  const entries = order.filter((entry) => bearers.has(entry)).map((entry) => {
    const full = entry === HOLDS ? [...Map.groupBy(bearers.get(entry), (m) => m.rule)].filter(([rule]) => rule) : [];
    const limits = full.map(([rule, some]) => `; no more on ${number(some.length)}: ${rule.text}`).join("");
    const sample = standing && ["doomed", "gains", "loses"].includes(entry.kind) ? { kind: entry.kind } : entry;
    return el("li", "", mark(sample), el("span", "", entry.text, el("span", "faint", " · " + count(bearers.get(entry).length, "node") + limits)));
  });
  if (!standing && nodes.length > MOST_TILES) {
    entries.unshift(el("li", "", mark(BLANK), `each node is filled as far as ${state.resource || "its fullest resource"} is requested`));
    entries[0].firstChild.style.setProperty("--fill", "55%");
  }
  fill($("legend"), entries);
}

// The map is one stop for the Tab key, and arrows move within it.
function markChosenNode() {
  const chosen = buttons.find((b) => nodeOf(b) === state.node);
  const stop = chosen ?? tabStop() ?? buttons[0];
  tabStop()?.setAttribute("tabindex", -1);
  stop?.setAttribute("tabindex", 0);
  $("map").querySelector("[aria-current]")?.removeAttribute("aria-current");
  chosen?.setAttribute("aria-current", true);
  chosen?.scrollIntoView({ block: "nearest" });
}

// vertically returns the nearest node in the row above or below, in the order of the map.
function vertically(from, step) {
  const box = (i) => buttons[i].getBoundingClientRect();
  const { top, left } = box(from);
  let i = from;
  while (buttons[i + step] && box(i).top === top) i += step;
  while (buttons[i + step] && box(i + step).top === box(i).top && Math.abs(box(i + step).left - left) < Math.abs(box(i).left - left)) i += step;
  return i;
}

$("map").addEventListener("keydown", (event) => {
  const at = buttons.indexOf(event.target);
  const move = {
    ArrowLeft: () => at - 1, ArrowRight: () => at + 1, ArrowUp: () => vertically(at, -1), ArrowDown: () => vertically(at, 1),
    Home: () => 0, End: () => buttons.length - 1,
  }[event.key];
  if (!move || at < 0 || event.altKey || event.metaKey) return;
  event.preventDefault();
  choose({ node: nodeOf(buttons[move()] ?? event.target) }, { focus: true, amend: state.node !== NONE });
});
$("map").addEventListener("click", (event) => {
  const button = event.target.closest("[data-node]");
  if (button) choose({ node: nodeOf(button) }, { focus: true });
});
