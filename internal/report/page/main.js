// Every choice goes through choose, and every address through follow.

const stacked = matchMedia("(max-width: 800px)"); // as in the style sheet: the map is below the answer

let scene = null;
let drawnFor = "";

// The choice of a node leaves the map as it is, since it can hold thousands.
function draw() {
  const key = JSON.stringify({ ...state, node: NONE });
  if (key !== drawnFor) {
    [scene, drawnFor] = [sceneOf(), key];
    for (const part of [drawHeading, drawLegend, drawPods, drawMap, dimNodes]) part(scene);
  }
  drawNode(scene);
  markCards();
  markChosenNode();
}

// The address changes before anything scrolls, so that Back returns to where the choice was made.
function choose(change, { focus = false, reveal = false, amend = false } = {}) {
  update(change);
  remember({ amend });
  if (reveal && stacked.matches) $("cluster").scrollIntoView();
  draw();
  if (focus) tabStop()?.focus({ preventScroll: state.node === NONE });
}

function follow() {
  update(location.hash ? stateAt(location.hash) : { ...NOTHING, ...aimOf(document.querySelector("main")) });
  draw();
  if (location.hash && !stacked.matches) revealCard();
}

const showAll = () => choose({ workload: NONE, pool: NONE }, { focus: true });

window.addEventListener("popstate", follow);
$("skip").addEventListener("click", () => tabStop()?.focus());
$("back").addEventListener("click", revealCard);
$("clear").addEventListener("click", showAll);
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
    if (state.node !== NONE) choose({ node: NONE }, { focus: true });
    else showAll();
  }
});

for (const resource of [FULLEST, ...resources]) $("resource").append(new Option(visible(resource || "fullest resource"), resource));
$("pods").open = nodemap.nodes.length <= MOST_TILES && matchMedia("(min-height: 760px)").matches;
follow();
if (location.hash && stacked.matches) $("cluster").scrollIntoView();
