// The answer beside the map: cards and rows that choose what it shows, and text to copy.

const aimed = [...$("answer").querySelectorAll("[data-aim]")];
const chosenCard = () => aimed.find((card) => card.querySelector(".aim").ariaPressed === "true");

// aimOf is what a card asks of the map. In a sweep, one that names no scenario is shown as things were before.
function aimOf(card) {
  const [workload, outcome, node, pool] = card.dataset.aim.split(" ").map(Number);
  return { workload, node, pool, ...(outcome !== NONE ? { outcome, after: true } : scenarios.length > 2 && { after: false }) };
}

// aimAt is how best to show a workload: in a sweep, in the scenario that it fails.
function aimAt(workload) {
  return aimed.map(aimOf).find((aim) => aim.workload === workload && aim.outcome) ?? { workload, node: NONE, pool: NONE };
}

function markCards() {
  for (const card of aimed) {
    const { workload, pool, node, outcome = state.outcome } = aimOf(card);
    card.querySelector(".aim").ariaPressed = workload === state.workload && pool === state.pool && outcome === state.outcome && [NONE, state.node].includes(node);
  }
}

// revealCard opens the chosen card's section, and scrolls to the card.
function revealCard() {
  const card = chosenCard();
  if (card) card.closest("section > details").open = true;
  (card ?? $("answer")).scrollIntoView({ block: card ? "nearest" : "start" });
}

// Browsers keep the clipboard from a page that came by plain HTTP, where the text is left selected.
async function copy(button) {
  const source = button.parentElement.querySelector("pre");
  try {
    await navigator.clipboard.writeText([...source.children].map((line) => line.textContent).join("\n"));
    say(button, "Copied");
  } catch {
    getSelection().selectAllChildren(source);
    say(button, "Selected");
  }
  button.addEventListener("blur", () => say(button, "Copy"), { once: true });
}

for (const button of document.querySelectorAll(".copy")) button.addEventListener("click", () => copy(button));
$("answer").addEventListener("click", (event) => {
  const card = event.target.closest("#answer [data-aim]");
  if (card && !event.target.closest(".card details")) choose(aimOf(card), { reveal: true });
});
