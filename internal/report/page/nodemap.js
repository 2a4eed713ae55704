// Reading the node map, whose shape is described in internal/nodemap.

const nodemap = JSON.parse($("nodemap").textContent);
const NONE = -1;
const BEFORE = 0; // the first view; the rest are outcomes

function unpackNode([id, place, requested]) {
  const machine = nodemap.machines[place];
  return [id, {
    ...machine, id, machine: place, name: nodemap.nodes[id], pool: nodemap.pools[machine.pool],
    allocatable: nodemap.amounts[machine.allocatable], requested: nodemap.amounts[requested],
  }];
}

const unpacked = [];

// A node that an outcome lacks keeps its place on the map, so that its loss can be seen.
function view(index) {
  if (unpacked[index]) return unpacked[index];
  const { name, partial, nodes, removed = [], workloads } = nodemap.views[index];
  const earlier = index === BEFORE ? new Map() : view(BEFORE).nodes;
  return unpacked[index] = {
    name, partial,
    nodes: new Map([...earlier, ...nodes.map(unpackNode), ...removed.map((id) => [id, { ...earlier.get(id), state: "removed", requested: {} }])]),
    workloads: new Map(workloads.map(([id, roster, reach]) => [id, { id, roster: nodemap.rosters[roster], reach: nodemap.reaches[reach] }])),
  };
}

const works = (node) => node.state !== "down" && node.state !== "removed";
const share = (node, resource) => (node.allocatable[resource] ? (node.requested[resource] ?? 0) / node.allocatable[resource] : 0);
const taintsOf = (node) => node.taints.map((t) => nodemap.texts[t]);
const labelsOf = (node) => [...(node.hostname ? ["kubernetes.io/hostname=" + node.name] : []), ...node.labels.map((t) => nodemap.texts[t])];
const namespaceOf = (workload) => nodemap.workloads[workload].split("/")[0];

function pod(workload, i) {
  const { stem, names, nodes, remarks } = workload.roster;
  return { name: stem + names[i], node: nodes[i], remark: remarks?.[i] ?? "", workload: workload.id };
}

const podsOf = (workload) => workload?.roster.names.map((_, i) => pod(workload, i)) ?? [];
const runsIn = (at, p) => p.node !== NONE && p.remark !== "terminating" && works(at.nodes.get(p.node));

function podsOn(at, node) {
  const pods = [];
  for (const workload of at.workloads.values()) workload.roster.nodes.forEach((n, i) => n === node && pods.push(pod(workload, i)));
  return pods;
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
  for (let set = nodemap.sets[place]; set; set = nodemap.sets[set.base]) for (const id of listed(set)) if (!ids.delete(id)) ids.add(id);
  return ids;
}

// changesOf compares a workload's pods before and in an outcome: which leave a node, and which arrive on one.
function changesOf(outcome, workload) {
  const [before, after] = [view(BEFORE), outcome].map((at) => podsOf(at.workloads.get(workload)).filter((p) => runsIn(at, p)));
  const nodesByName = (pods) => new Map(pods.map((p) => [p.name, p.node]));
  const [was, is] = [before, after].map(nodesByName);
  return {
    left: before.filter((p) => is.get(p.name) !== p.node),
    arrived: after.filter((p) => was.get(p.name) !== p.node).map((p) => ({ ...p, from: was.get(p.name) })),
  };
}

// allChangesOf is changesOf every workload that the outcome maps. As in a drill's
// own count, a DaemonSet's pod that comes or goes with its node is no change.
function allChangesOf(outcome) {
  if (outcome.changes) return outcome.changes;
  const before = view(BEFORE).workloads;
  const ids = new Set([...outcome.workloads.keys(), ...(outcome.partial ? [] : before.keys())]);
  const each = [...ids].filter((id) => before.get(id)?.roster !== outcome.workloads.get(id)?.roster).map((id) => changesOf(outcome, id));
  const counts = (p) => works(outcome.nodes.get(p.node)) && view(BEFORE).nodes.has(p.node) || nodemap.workloads[p.workload].split("/")[1] !== "DaemonSet";
  return outcome.changes = { left: each.flatMap((c) => c.left).filter(counts), arrived: each.flatMap((c) => c.arrived).filter(counts) };
}
