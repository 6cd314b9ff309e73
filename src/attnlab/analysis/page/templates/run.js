// The view of a single run. Its `variant` holds what it shares with the runs that differ from it in seed alone.
const variants = JSON.parse(document.getElementById("runs").textContent);
const runs = new Map(variants.flatMap((variant) => variant.runs.map((run) => [run.id, { ...run, variant }])));

function runLink(run, text, comparison) {
  const parts = [run.id, comparison].filter(Boolean).map(encodeURIComponent);
  return element("a", { href: `#run-${parts.join("/")}`, class: run.status }, text);
}

// Comparisons can share a run, and each has its own name for it.
function runView(run, comparison) {
  const { variant } = run;
  const name = run.places.find((place) => place.comparison === comparison)?.name ?? run.name;
  const part = (heading, ...content) => element("div", {}, element("h3", {}, heading), ...content);
  const seeds = variant.runs.map((other) =>
    other.id === run.id ? element("b", {}, other.seed) : runLink(other, other.seed, comparison),
  );
  const places = run.places.map((place) => {
    const text = place.name === name ? place.title : `${place.title}, as ${place.name}`;
    return element("a", { href: `#in-${encodeURIComponent(place.comparison)}` }, text);
  });
  const curves = run.curves?.length
    ? element("div", { class: "plots" }, run.curves.map(curve))
    : element("p", { class: "quiet" }, run.curves ? "This run has logged no values." : "There are no curves, because the page was made with --no-plots.");
  const defaults = element("details", {}, element("summary", {}, "The other settings"), table(Object.entries(variant.defaults)));
  return [
    element("h1", {}, `${name}, seed ${run.seed}`),
    element("p", {}, element("code", {}, run.id)),
    run.cause && element("p", { class: "warning" }, `${run.status}: ${run.cause}`),
    element("p", { class: "seeds" }, "Seeds: ", seeds),
    places.length && element("p", { class: "places" }, "Comparisons with this run: ", places),
    run.warnings.length && part("Warnings", element("ul", {}, run.warnings.map((text) => element("li", {}, text)))),
    run.scores.length && part("Scores", table(run.scores, ["metric", "validation", "test"])),
    part("Curves and logged values", curves),
    part(
      "To repeat",
      variant.obstacles.map((text) => element("p", {}, text)),
      [...variant.earlier, run.command].map((command) => element("pre", {}, command)),
    ),
    element(
      "div",
      { class: "answers" },
      part("Settings that differ from the defaults", table(Object.entries(variant.settings)), defaults),
      part("Data, cost and code", table(Object.entries(run.facts))),
    ),
  ].filter(Boolean);
}
