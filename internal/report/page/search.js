// Searching workloads, nodes and pods.

const FIRST_RESULTS = 12; // of each kind
const MORE_RESULTS = 100;

let results = [];
let highlighted = 0;
let limits = {}; // by kind, where more were asked for

const query = () => $("search").value.trim().toLowerCase();

const [EXACT, START, WITHIN, MISS] = [0, 1, 2, 3];

// closeness ranks a name, which may be sought with or without what comes before a slash.
function closeness(text, sought) {
  const name = "/" + text.toLowerCase();
  if (!name.includes(sought)) return MISS;
  if (name.endsWith("/" + sought)) return EXACT;
  return name.includes("/" + sought) ? START : WITHIN;
}

function* matchingWorkloads(sought) {
  for (const [id, name] of nodemap.workloads.entries()) {
    const withoutKind = name.replace(/\/.*?\//, "/");
    const rank = Math.min(closeness(name, sought), closeness(withoutKind, sought));
    if (rank < MISS) yield { kind: "workload", name, rank, aim: () => aimAt(id) };
  }
}

// A label counts as a name only if it is given whole, or a search for "api" would start with the nodes of that pool.
function* matchingNodes(sought) {
  for (const node of sought ? shown().nodes.values() : []) {
    const traits = [node.zone, node.pool, ...labelsOf(node), ...taintsOf(node)].map((text) => text.toLowerCase()).filter((text) => text.includes(sought));
    const rank = Math.min(closeness(node.name, sought), traits.length === 0 ? MISS : sought.includes("=") && traits.includes(sought) ? EXACT : WITHIN);
    if (rank < MISS) yield { kind: "node", name: node.name, id: node.id, rank, aim: () => ({ node: node.id }) };
  }
}

function* matchingPods(sought) {
  const workloads = shown().partial ? new Map([...view(FIRST_OUTCOME).workloads, ...shown().workloads]) : shown().workloads;
  for (const { id, roster } of sought ? workloads.values() : []) {
    const stem = `${namespaceOf(id)}/${roster.stem}`;
    for (const [i, rest] of roster.names.entries()) {
      const rank = closeness(stem + rest, sought);
      if (rank < MISS) yield { kind: "pod", name: stem + rest, rank, aim: () => ({ workload: id, node: roster.nodes[i] }) };
    }
  }
}

// dimNodes picks out the nodes that match the search, if any do.
function dimNodes() {
  const matches = new Set([...matchingNodes(query())].map((found) => found.id));
  for (const button of buttons) button.classList.toggle("dim", matches.size > 0 && !matches.has(nodeOf(button)));
}

// shortlist keeps the closest of one kind, and ends with a result that shows more.
function shortlist(found) {
  const { kind } = found[0];
  const limit = limits[kind] ?? FIRST_RESULTS;
  const some = found.sort((a, b) => a.rank - b.rank).slice(0, limit);
  return found.length > limit ? [...some, { kind: "show more", name: `${number(limit)} of ${count(found.length, kind)}`, more: { [kind]: limit + MORE_RESULTS } }] : some;
}

function search(at = 0) {
  const kinds = [matchingWorkloads, matchingNodes, matchingPods].map((find) => [...find(query())]).filter((found) => found.length).map(shortlist);
  results = kinds.sort((a, b) => (b[0].rank === EXACT) - (a[0].rank === EXACT)).flat();
  fill($("results"), results.map((found, i) => {
    const option = el("li", found.more && "more", el("span", "", found.name), el("span", "faint", found.kind));
    option.id = "result-" + i;
    option.role = "option";
    option.addEventListener("click", () => pick(i));
    return option;
  }));
  if (!results.length) $("results").append(el("li", "faint", "Nothing matches"));
  openResults(true);
  highlight(at);
  dimNodes();
}

function searchAfresh() {
  limits = {};
  search();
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
  if (results[i]?.more) {
    Object.assign(limits, results[i].more);
    search(i);
  } else if (results[i]) {
    leaveSearch();
    choose(results[i].aim(), { focus: true, reveal: true });
  }
}

function leaveSearch() {
  $("search").value = "";
  dimNodes();
  tabStop()?.focus({ preventScroll: true });
}

$("search").addEventListener("input", searchAfresh);
$("search").addEventListener("focus", searchAfresh);
$("search").addEventListener("blur", () => openResults(false));
$("results").addEventListener("mousedown", (event) => event.preventDefault()); // or the list would close before the click
$("search").addEventListener("keydown", (event) => {
  const act = { ArrowDown: () => highlight(highlighted + 1), ArrowUp: () => highlight(highlighted - 1), Enter: () => pick(highlighted), Escape: leaveSearch }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
});
