// What is chosen. The address holds all of it, by name, so that it outlasts a reload and can be sent.

const FULLEST = "";
const FIRST_OUTCOME = nodemap.views.length > 1 ? 1 : NONE;
const NOTHING = { workload: NONE, node: NONE, pool: NONE, outcome: FIRST_OUTCOME, after: true, resource: FULLEST };
const state = { ...NOTHING };

const scenarios = nodemap.views.map((v) => v.name);
const resources = [...new Set(nodemap.machines.flatMap((m) => Object.keys(nodemap.amounts[m.allocatable])))];

const showsOutcome = () => state.after && state.outcome !== NONE;
const shown = () => view(showsOutcome() ? state.outcome : BEFORE);

// update changes the state, and gives up whichever earlier choice would hide the new one.
function update(change) {
  Object.assign(state, change);
  if (state.outcome !== NONE && view(state.outcome).partial && !view(state.outcome).workloads.has(state.workload)) state.outcome = FIRST_OUTCOME;
  if (state.node !== NONE && shown().nodes.get(state.node)?.pool !== nodemap.pools[state.pool]) state.pool = NONE;
}

// An address always has a workload, since one with nothing in it stands for the page as it opens.
function address() {
  const fields = Object.entries({
    workload: nodemap.workloads[state.workload] ?? "all",
    scenario: scenarios.length > 2 && scenarios[state.outcome],
    state: state.outcome !== NONE && (state.after ? "after" : "before"),
    pool: nodemap.pools[state.pool],
    node: nodemap.nodes[state.node],
    fill: state.resource,
  });
  return "#" + String(new URLSearchParams(fields.filter(([, value]) => value))).replace(/%2F|%3D/g, decodeURIComponent);
}

// stateAt reads an address. A name that this report lacks chooses nothing.
function stateAt(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  return {
    workload: nodemap.workloads.indexOf(fields.get("workload")),
    outcome: Math.max(FIRST_OUTCOME, scenarios.indexOf(fields.get("scenario"), 1)),
    after: fields.get("state") !== "before",
    pool: nodemap.pools.indexOf(fields.get("pool")),
    node: nodemap.nodes.indexOf(fields.get("node")),
    resource: resources.find((r) => r === fields.get("fill")) ?? FULLEST,
  };
}

// remember adds a step for Back to undo or, for a move too small for that, amends the last.
function remember({ amend = false } = {}) {
  if (address() !== location.hash) history[amend ? "replaceState" : "pushState"](null, "", address());
}
