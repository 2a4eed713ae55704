// What there is to say of each node, given the state. The map and its legend are both drawn from this, and so agree.

// A sign has a kind for the style sheet, a character, and its words in the legend.
const BLANK = { kind: "", sign: "", text: "" };
const HOLDS = { kind: "holds", sign: "n", text: "runs n of its pods" };
const OPEN = { kind: "open", sign: "✓", text: "may be used" };
const UNKNOWN = { kind: "unknown", sign: "?", text: "no answer" };
const STATES = {
  down: { kind: "down", sign: "✕", text: "down" },
  removed: { kind: "down", sign: "–", text: "removed" },
  cordoned: { kind: "cordoned", sign: "‖", text: "cordoned" },
  new: { kind: "new", sign: "+", text: "would be added" },
};

// These say what changes, and are laid over the others.
const FATES = {
  down: { kind: "doomed", sign: "!", text: "will go down" },
  removed: { kind: "doomed", sign: "!", text: "will be removed" },
  cordoned: { kind: "doomed", sign: "!", text: "will be cordoned" },
};
const EDITED = { kind: "doomed", sign: "!", text: "its labels or taints will change" };
const GAINS = { kind: "gains", sign: "↑", text: "gains pods" };
const LOSES = { kind: "loses", sign: "↓", text: "loses pods" };

const letter = (i) => (i < 26 ? "" : letter(Math.floor(i / 26) - 1)) + String.fromCharCode(65 + (i % 26));
const byNode = (pods) => Map.groupBy(pods, (p) => p.node);

// standingOf is what a workload has on each node, and which rules keep it off.
function standingOf(id, nodes) {
  const workload = shown().workloads.get(id);
  const reach = workload?.reach ?? { rules: [], unknown: "it does not exist at this moment" };
  const pods = podsOf(workload);
  const here = byNode(pods.filter((p) => runsIn(shown(), p)));
  const rules = reach.rules.map(([text, set]) => ({ kind: "barred", text: nodemap.texts[text], nodes: members(set) }));
  const firstRule = (node) => rules.find((rule) => rule.nodes.has(node.id));
  const marked = new Set(nodes.filter((node) => works(node) && !here.has(node.id)).map(firstRule));
  const lettered = rules.filter((rule) => marked.has(rule));
  lettered.forEach((rule, i) => { rule.sign = letter(i); });
  return { reach, pods, here, rules, lettered, firstRule };
}

// verdictOf is the one thing that a node is to the chosen workload, or in the whole cluster.
function verdictOf(node, standing) {
  if (!standing || !works(node)) return { entry: STATES[node.state] ?? BLANK };
  const rule = standing.firstRule(node);
  const pods = standing.here.get(node.id)?.length;
  if (!pods) return { entry: standing.reach.unknown ? UNKNOWN : rule ?? OPEN };
  return { entry: HOLDS, rule, sign: pods > 99 ? "++" : String(pods), text: joined("; no more: ", "runs " + count(pods, "pod"), rule?.text) };
}

// changeOf is what the outcome will do to a node, or has done to its pods.
function changeOf(node, left, arrived) {
  if (state.outcome === NONE) return {};
  if (!state.after) {
    const later = view(state.outcome).nodes.get(node.id);
    const fate = later.state !== node.state && FATES[later.state] || later.machine !== node.machine && EDITED;
    return fate ? { overlay: fate, note: fate.text } : {};
  }
  if (!works(node)) return { note: left > 0 && "had " + count(left, "pod") };
  const note = joined(", ", arrived > 0 && "gained " + count(arrived, "pod"), left > 0 && "lost " + count(left, "pod"));
  return { note, overlay: arrived > left ? GAINS : left > arrived && LOSES };
}

function sceneOf() {
  const nodes = [...shown().nodes.values()].filter((node) => state.pool === NONE || node.pool === nodemap.pools[state.pool]);
  const standing = state.workload === NONE ? null : standingOf(state.workload, nodes);
  let changes = { left: [], arrived: [] };
  if (state.outcome !== NONE) changes = standing ? changesOf(view(state.outcome), state.workload) : allChangesOf(view(state.outcome));
  const [left, arrived] = [changes.left, changes.arrived].map(byNode);

  const marks = new Map(nodes.map((node) => {
    const { entry, rule, sign = entry.sign, text = entry.text } = verdictOf(node, standing);
    const { overlay, note } = changeOf(node, left.get(node.id)?.length ?? 0, arrived.get(node.id)?.length ?? 0);
    return [node.id, {
      entry, rule, overlay, kind: joined(" ", entry.kind, overlay?.kind), sign: sign || overlay?.sign,
      text: text && note ? `${text} (${note})` : text || note,
    }];
  }));
  return { nodes, standing, changes, marks };
}
