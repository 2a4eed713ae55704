"use strict";
// Draws the map from the atlas, whose shape is described in internal/atlas.
// Text reaches the page only through el and say, and so never as markup.

const $ = (id) => document.getElementById(id);
const atlas = JSON.parse($("atlas").textContent);
const NONE = -1;
const MOST_TILES = 48; // more nodes are drawn as small cells
const MOST_IN_VIEW = 700; // and more than these, smaller still
const MOST_LISTED = 300;
const FULLEST = "";

const baseView = Math.max(0, atlas.views.findIndex((v) => v.name === ""));
const state = { outcome: atlas.views.findIndex((v) => v.name !== ""), after: true, workload: NONE, node: NONE, resource: FULLEST, query: "" };

// Words and elements

const visible = (text) => String(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => "\\u" + c.codePointAt(0).toString(16).padStart(4, "0"));
const numbers = new Intl.NumberFormat("en-US");
const count = (n, noun) => `${numbers.format(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => Math.round(100 * share) + "%";
const say = (element, text) => { element.textContent = visible(text); };

function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) if (child) element.append(typeof child === "string" ? visible(child) : child);
  return element;
}

function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
  return parent;
}

function link(text, action) {
  const button = el("button", "link", text);
  button.addEventListener("click", action);
  return button;
}

function listItems(items, render) {
  const rows = items.slice(0, MOST_LISTED).map((item) => el("li", "", ...render(item)));
  if (items.length > MOST_LISTED) rows.push(el("li", "faint", `and ${numbers.format(items.length - MOST_LISTED)} more: search for them by name`));
  return rows;
}

function amount(resource, n) {
  if (resource === "cpu") return String(n / 1000);
  const unit = /memory|storage|hugepages/.test(resource) && [["Gi", 2 ** 30], ["Mi", 2 ** 20]].find(([, size]) => n >= size);
  return unit ? Number((n / unit[1]).toFixed(1)) + unit[0] : String(n);
}

// Reading the atlas

const unpacked = [];
function view(index) {
  return unpacked[index] ??= {
    name: atlas.views[index].name,
    nodes: new Map(atlas.views[index].nodes.map(([id, m, requested]) => {
      const machine = atlas.machines[m];
      return [id, { id, name: atlas.nodes[id], ...machine, allocatable: atlas.amounts[machine.allocatable], requested: atlas.amounts[requested] }];
    })),
    workloads: new Map(atlas.views[index].workloads.map(([id, roster, reach]) => [id, { id, roster: atlas.rosters[roster], reach: atlas.reaches[reach] }])),
  };
}

const showsOutcome = () => state.after && state.outcome !== NONE;
const shown = () => view(showsOutcome() ? state.outcome : baseView);

// A node that the outcome lacks keeps its place on the map, so that its loss can be seen.
function shownNodes() {
  const nodes = new Map(shown().nodes);
  for (const [id, node] of view(baseView).nodes) if (!nodes.has(id)) nodes.set(id, { ...node, state: "removed", requested: {} });
  return nodes;
}

function pod(workload, i) {
  const { stem, names, nodes, remarks } = workload.roster;
  return { name: stem + names[i], node: nodes[i], remark: remarks?.[i] ?? "", workload: workload.id };
}

const podsOf = (workload) => workload?.roster.names.map((_, i) => pod(workload, i)) ?? [];

function podsOn(node) {
  const pods = [];
  for (const workload of shown().workloads.values()) workload.roster.nodes.forEach((n, i) => n === node && pods.push(pod(workload, i)));
  return pods;
}

function countByNode(pods) {
  const counts = new Map();
  for (const p of pods) if (p.remark !== "terminating") counts.set(p.node, (counts.get(p.node) ?? 0) + 1);
  return counts;
}

function* listed({ runs = [], bits = "" }) {
  const bytes = atob(bits);
  for (let id = 0; id < 8 * bytes.length; id++) if ((bytes.charCodeAt(id >> 3) >> (id & 7)) & 1) yield id;
  for (let i = 0, id = 0; i < runs.length; i += 2) {
    id += runs[i];
    for (const end = id + runs[i + 1]; id < end; id++) yield id;
  }
}

function members(place) {
  const ids = new Set();
  for (let set = atlas.sets[place]; set; set = atlas.sets[set.base]) for (const id of listed(set)) if (!ids.delete(id)) ids.add(id);
  return ids;
}

const letter = (i) => (i < 26 ? "" : letter(Math.floor(i / 26) - 1)) + String.fromCharCode(65 + (i % 26));

// What the chosen workload has on each node, and which rules keep it off.
function standing(nodes) {
  if (state.workload === NONE) return null;
  const workload = shown().workloads.get(state.workload);
  const reach = workload?.reach ?? { rules: [], unknown: "it does not exist at this moment" };
  const pods = podsOf(workload);
  const barred = new Map();
  const rules = []; // those that are the first to exclude a working node, so that their counts add up
  for (const [text, set] of reach.rules) {
    const rule = { sign: letter(rules.length), text: atlas.texts[text], nodes: 0 };
    for (const id of members(set)) {
      if (!barred.has(id) && works(nodes.get(id))) rule.nodes++;
      barred.set(id, [...(barred.get(id) ?? []), rule]);
    }
    if (rule.nodes) rules.push(rule);
  }
  const earlier = showsOutcome() ? countByNode(podsOf(view(baseView).workloads.get(state.workload))) : null;
  return { reach, pods, rules, barred, here: countByNode(pods), earlier };
}

const share = (node, resource) => (node.allocatable[resource] ? (node.requested[resource] ?? 0) / node.allocatable[resource] : 0);
const fullness = (node) => (state.resource === FULLEST ? Math.max(0, ...Object.keys(node.allocatable).map((r) => share(node, r))) : share(node, state.resource));
const nodeMatches = (node, query) => [node.name, node.zone, node.pool].some((t) => t.toLowerCase().includes(query)) ||
  [...node.labels, ...node.taints].some((t) => atlas.texts[t].toLowerCase().includes(query));

const STATES = {
  down: { kind: "down", sign: "✕", text: "down" },
  removed: { kind: "down", sign: "–", text: "removed" },
  cordoned: { kind: "cordoned", sign: "‖", text: "cordoned" },
  new: { kind: "new", sign: "+", text: "would be added" },
};

const works = (node) => STATES[node.state]?.kind !== "down";

// verdict is the one thing that a node's mark says, with its sign and words.
function verdict(node, s) {
  const unusual = STATES[node.state];
  if (!s) return unusual ?? { kind: "", sign: "", text: "" };
  const here = s.here.get(node.id) ?? 0;
  const was = s.earlier ? s.earlier.get(node.id) ?? 0 : here;
  const change = was === here ? "" : ` (had ${count(was, "pod")})`;
  if (!works(node)) return { ...unusual, text: unusual.text + (here ? `, with ${count(here, "pod")}` : "") + change };
  const rule = s.barred.get(node.id)?.[0];
  if (here) return { kind: "holds", sign: here > 99 ? "++" : String(here), text: `runs ${count(here, "pod")}${change}${rule ? `; no more: ${rule.text}` : ""}` };
  if (s.reach.unknown) return { kind: "", sign: "?", text: "no answer" + change };
  return rule ? { kind: "barred", sign: rule.sign, text: rule.text + change } : { kind: "open", sign: "✓", text: "may be used" + change };
}

// Drawing

let buttons = []; // the nodes, in the map's order
let current = { nodes: new Map(), standing: null };

const mark = ({ kind, sign }, tag = "span") => el(tag, "mark " + kind, sign);

function meter(resource, part, text = percent(part)) {
  const bar = el("i", part >= 0.9 ? "tight" : "");
  bar.style.setProperty("--fill", percent(Math.min(part, 1)));
  return el("span", "meter", el("span", "", resource), bar, el("span", "", text));
}

function tile(node, v) {
  const resources = state.resource === FULLEST
    ? new Set(["cpu", "memory", ...Object.keys(node.allocatable).filter((r) => r.endsWith("/gpu") || share(node, r) > 0.5)])
    : [state.resource];
  const unusual = works(node) && v.text !== STATES[node.state]?.text && STATES[node.state]?.text;
  return el("button", "tile " + v.kind,
    el("span", "name", el("b", "", node.name), el("span", "faint", [node.pool, unusual].filter(Boolean).join(", "))),
    ...[...resources].filter((r) => node.allocatable[r]).map((r) => meter(r.split("/").pop(), share(node, r))),
    v.text && el("span", "verdict", mark(v), el("span", "", v.text)));
}

function cell(node, v) {
  const button = mark(v, "button");
  const full = fullness(node);
  button.style.setProperty("--fill", percent(full));
  button.title = button.ariaLabel = visible([node.name, percent(full) + " full", v.text].filter(Boolean).join(", "));
  return button;
}

const byName = new Intl.Collator("en", { numeric: true }).compare;
const grouped = (items, key) => [...Map.groupBy(items, (item) => item[key])].sort(([a], [b]) => byName(a, b));

function drawZone(name, nodes, s, roomy) {
  const working = nodes.filter(works);
  const total = (of, resource) => working.reduce((sum, node) => sum + (node[of][resource] ?? 0), 0);
  const facts = [working.length < nodes.length ? `${numbers.format(working.length)} of ${count(nodes.length, "node")} up` : count(nodes.length, "node")];
  const resource = state.resource || "cpu";
  if (s) facts.push(count(working.reduce((sum, node) => sum + (s.here.get(node.id) ?? 0), 0), "pod"));
  else if (total("allocatable", resource)) facts.push(`${resource} ${percent(total("requested", resource) / total("allocatable", resource))}`);

  const zone = el("div", "zone", el("h3", "", name || "No zone", el("span", "", facts.join(" · "))));
  // Among thousands of nodes, those with the workload's pods come first, or they would never be found.
  const leads = (node) => Boolean(current.nodes.size > MOST_IN_VIEW && (s?.here.has(node.id) || s?.earlier?.has(node.id)));
  const tiles = roomy && zone.appendChild(el("div", "tiles"));
  for (const [pool, inPool] of grouped(nodes, "pool")) {
    if (!roomy && pool) zone.append(el("h4", "", `${pool} · ${count(inPool.length, "node")}`));
    const grid = tiles || zone.appendChild(el("div", "cells"));
    for (const node of inPool.sort((a, b) => leads(b) - leads(a) || byName(a.name, b.name))) {
      const button = (roomy ? tile : cell)(node, verdict(node, s));
      button.tabIndex = -1;
      button.dataset.node = node.id;
      buttons.push(grid.appendChild(button));
    }
  }
  return zone;
}

function drawLegend(nodes, s) {
  const entry = (sign, text, n) => el("li", "", mark(sign), el("span", "", text, n !== undefined && el("span", "faint", " · " + count(n, "node"))));
  const entries = [];
  if (s) {
    if (nodes.some((node) => works(node) && s.here.has(node.id))) entries.push(entry({ kind: "holds", sign: "n" }, "runs n of its pods"));
    const open = nodes.filter((node) => works(node) && !s.barred.has(node.id)).length;
    if (!s.reach.unknown) entries.push(entry({ kind: "open", sign: "✓" }, "may be used", open));
    for (const rule of s.rules) entries.push(entry({ kind: "barred", sign: rule.sign }, rule.text, rule.nodes));
  } else if (nodes.length > MOST_TILES) {
    entries.push(entry({ kind: "", sign: "" }, `each node is filled as far as ${state.resource || "its fullest resource"} is requested`));
    entries[0].firstChild.style.setProperty("--fill", "55%");
  }
  for (const [name, some] of grouped(nodes.filter((node) => node.state), "state")) {
    if (!s || STATES[name].kind === "down") entries.push(entry(STATES[name], STATES[name].text, some.length));
  }
  fill($("legend"), entries);
}

function drawHeading(nodes, s) {
  const moment = state.outcome === NONE ? "" : `${state.after ? "After" : "Before"} ${view(state.outcome).name}: `;
  say($("subject"), s ? atlas.workloads[state.workload] : "Whole cluster");
  if (s) {
    const waiting = s.pods.filter((p) => p.node === NONE).length;
    const pods = count(s.pods.filter((p) => p.node !== NONE && p.remark !== "terminating").length, "pod") + " placed" + (waiting ? `, ${numbers.format(waiting)} without a node` : "");
    say($("summary"), `${moment}${pods}. ${s.reach.unknown ? "No answer by node: " + s.reach.unknown : "Rules are shown for " + s.reach.subject}.`);
  } else {
    const working = nodes.filter(works);
    const pods = working.reduce((sum, node) => sum + (node.requested.pods ?? 0), 0);
    const scope = atlas.namespace ? ` of namespace ${atlas.namespace}` : "";
    say($("summary"), `${moment}${count(pods, "pod")} on ${count(working.length, "working node")}. Choose a workload${scope} to see where it runs and may go.`);
  }
  $("clear").hidden = !s;
  $("moment").hidden = state.outcome === NONE;
  $("before").ariaPressed = !state.after;
  $("after").ariaPressed = state.after;
}

function drawPods(s) {
  $("pods").hidden = !s?.pods.length;
  if (!s) return;
  say($("pods").firstChild, `Pods (${numbers.format(s.pods.length)})`);
  const homelessFirst = s.pods.toSorted((a, b) => (b.node === NONE) - (a.node === NONE));
  fill($("pods").lastChild, listItems(homelessFirst, (p) => [
    p.name, ...(p.node === NONE ? [] : [" on ", link(atlas.nodes[p.node], () => chooseNode(p.node, true))]),
    p.remark && el("span", p.node === NONE ? "bad strong" : "faint", ` (${p.remark})`),
  ]));
}

function drawNode() {
  const node = current.nodes.get(state.node);
  $("node").hidden = !node;
  if (!node) return;
  const s = current.standing;
  const part = (title, rows) => rows.length > 0 && el("div", "", el("h4", "", title), fill(el("ul", "list"), rows));
  const texts = (places) => listItems(places, (t) => [atlas.texts[t]]);
  const rules = s?.barred.get(node.id)?.map((rule) => "✕ " + rule.text) ?? (s ? [verdict(node, s).text] : []);
  const close = el("button", "", "Close");
  close.addEventListener("click", closeNode);
  fill($("node"), [
    el("h3", "", node.name, el("span", "faint", ["", node.zone, node.pool, STATES[node.state]?.text].filter((t, i) => t || !i).join(" · "))), close,
    el("div", "", part("For this workload", listItems(rules, (text) => [text])),
      part("Requested", listItems(Object.keys(node.allocatable), (r) => [meter(r, share(node, r), `${amount(r, node.requested[r] ?? 0)} of ${amount(r, node.allocatable[r])}`)]))),
    part(atlas.namespace ? "Pods shown" : "Pods", listItems(podsOn(node.id), (p) => [
      link(`${atlas.workloads[p.workload].split("/")[0]}/${p.name}`, () => choose({ workload: p.workload }, true)), p.remark && el("span", "faint", ` (${p.remark})`),
    ])),
    el("div", "", part("Taints", texts(node.taints)), part("Labels", texts(node.labels))),
  ]);
}

function draw() {
  const byID = shownNodes();
  current = { nodes: byID, standing: standing(byID) };
  const nodes = [...byID.values()];
  drawHeading(nodes, current.standing);
  drawLegend(nodes, current.standing);
  drawPods(current.standing);
  buttons = [];
  $("map").classList.toggle("dense", nodes.length > MOST_IN_VIEW);
  fill($("map"), grouped(nodes, "zone").map(([name, inZone]) => drawZone(name, inZone, current.standing, nodes.length <= MOST_TILES)));
  chooseNode(state.node, false);
  dimNodes();
}

function markCards() {
  for (const card of cards) {
    const aim = aimOf(card);
    const chosen = ["workload", "outcome", "node"].every((key) => (aim[key] ?? NONE) === NONE || aim[key] === state[key]);
    card.querySelector("h3 button")?.setAttribute("aria-pressed", chosen);
  }
}

// Choosing

const cards = [...document.querySelectorAll(".card")];
const sweep = cards.some((card) => Number(card.dataset.view) !== NONE);
const tabStop = () => buttons.find((b) => b.tabIndex === 0);

// aimOf is what a card asks of the map. In a sweep, a workload whose scenario has no view is shown as things were before.
function aimOf(card) {
  const [workload, outcome, node] = ["workload", "view", "node"].map((key) => Number(card.dataset[key]));
  return { node, ...(workload !== NONE && { workload }), ...(outcome !== NONE ? { outcome, after: true } : sweep && { after: false }) };
}

function choose(change, focus) {
  Object.assign(state, change);
  draw();
  if (focus) tabStop()?.focus();
}

// The map is one stop for the Tab key, and arrows move within it.
function chooseNode(id, focus) {
  state.node = id;
  const chosen = buttons.find((b) => Number(b.dataset.node) === id);
  const stop = chosen ?? tabStop() ?? buttons[0];
  tabStop()?.setAttribute("tabindex", -1);
  stop?.setAttribute("tabindex", 0);
  $("map").querySelector("[aria-current]")?.removeAttribute("aria-current");
  chosen?.setAttribute("aria-current", true);
  drawNode();
  markCards();
  if (focus) stop?.focus();
  chosen?.scrollIntoView({ block: "nearest" });
}

const closeNode = () => chooseNode(NONE, true);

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
  chooseNode(Number((buttons[move()] ?? event.target).dataset.node), true);
});
$("map").addEventListener("click", (event) => {
  const button = event.target.closest("[data-node]");
  if (button) chooseNode(Number(button.dataset.node), true);
});
$("answer").addEventListener("click", (event) => {
  const card = event.target.closest(".card:has(h3 button)");
  if (card && !event.target.closest("details")) choose(aimOf(card));
});
$("skip").addEventListener("click", () => tabStop()?.focus());
$("clear").addEventListener("click", () => choose({ workload: NONE }, true));
$("before").addEventListener("click", () => choose({ after: false }));
$("after").addEventListener("click", () => choose({ after: true }));
$("resource").addEventListener("change", (event) => choose({ resource: event.target.value }));
$("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});
document.addEventListener("keydown", (event) => {
  if (event.target === $("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") {
    event.preventDefault();
    $("search").focus();
  } else if (event.key === "Escape") {
    if (state.node !== NONE) closeNode();
    else choose({ workload: NONE }, true);
  }
});

// Searching

let results = [];
let highlighted = 0;

function* matchingWorkloads(query) {
  for (const [workload, name] of atlas.workloads.entries()) if (name.toLowerCase().includes(query)) yield { kind: "workload", name, aim: { workload, node: NONE } };
}

function* matchingNodes(query) {
  for (const node of current.nodes.values()) if (nodeMatches(node, query)) yield { kind: "node", name: node.name, aim: { node: node.id } };
}

function* matchingPods(query) {
  for (const { id, roster } of shown().workloads.values()) {
    const namespace = atlas.workloads[id].split("/")[0];
    for (const [i, rest] of roster.names.entries()) {
      const name = `${namespace}/${roster.stem}${rest}`;
      if (name.toLowerCase().includes(query)) yield { kind: "pod", name, aim: { workload: id, node: roster.nodes[i] } };
    }
  }
}

function first(n, items) {
  const some = [];
  for (const item of items) if (some.push(item) === n) break;
  return some;
}

// dimNodes picks out the nodes that match the search, if any do.
function dimNodes() {
  const matches = new Set(state.query ? [...matchingNodes(state.query)].map((found) => found.aim.node) : []);
  for (const button of buttons) button.classList.toggle("dim", matches.size > 0 && !matches.has(Number(button.dataset.node)));
}

function search() {
  const query = state.query = $("search").value.trim().toLowerCase();
  results = query ? [matchingWorkloads, matchingNodes, matchingPods].flatMap((find) => first(12, find(query))) : first(100, matchingWorkloads(""));
  fill($("results"), results.map((found, i) => {
    const option = el("li", "", el("span", "", found.name), el("span", "faint", found.kind));
    option.id = "result-" + i;
    option.role = "option";
    option.addEventListener("click", () => pick(i));
    return option;
  }));
  if (!results.length) $("results").append(el("li", "faint", "Nothing matches"));
  openResults(true);
  highlight(0);
  dimNodes();
}

function openResults(open) {
  $("results").hidden = !open;
  $("search").ariaExpanded = open;
}

function highlight(i) {
  if (!results.length) return $("search").removeAttribute("aria-activedescendant");
  highlighted = (i + results.length) % results.length;
  for (const option of $("results").children) option.ariaSelected = option.id === "result-" + highlighted;
  $("search").setAttribute("aria-activedescendant", "result-" + highlighted);
  $("result-" + highlighted).scrollIntoView({ block: "nearest" });
}

function pick(i) {
  if (!results[i]) return;
  $("search").value = "";
  choose({ ...results[i].aim, query: "" }, true);
}

function leaveSearch() {
  $("search").value = state.query = "";
  dimNodes();
  tabStop()?.focus();
}

$("search").addEventListener("input", search);
$("search").addEventListener("focus", search);
$("search").addEventListener("blur", () => openResults(false));
$("results").addEventListener("mousedown", (event) => event.preventDefault()); // or the list would close before the click
$("search").addEventListener("keydown", (event) => {
  const act = { ArrowDown: () => highlight(highlighted + 1), ArrowUp: () => highlight(highlighted - 1), Enter: () => pick(highlighted), Escape: leaveSearch }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
});

// The page opens on the first thing that the answer has to say about a workload.

for (const resource of [FULLEST, ...new Set(atlas.machines.flatMap((m) => Object.keys(atlas.amounts[m.allocatable])))]) {
  $("resource").append(new Option(visible(resource || "fullest resource"), resource));
}
const opening = cards.find((card) => Number(card.dataset.workload) !== NONE) ?? cards.find((card) => Number(card.dataset.view) !== NONE);
if (atlas.nodes.length <= MOST_TILES) $("pods").open = true;
choose(opening ? { ...aimOf(opening), node: NONE } : {});
