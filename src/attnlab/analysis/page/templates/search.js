// A comparison or a run matches if it has every word that was typed. A comparison has the settings of its runs.
const MOST_MATCHING_RUNS = 50;
const STATUSES = ["finished", "unfinished", "diverged", "failed", "interrupted"];
const search = document.querySelector("input[type=search]");

// A word such as model.pe=sin or pe=sin needs that very value, also where it is the default.
function hasSetting(run, word) {
  const [key, typed] = word.split(/=(.*)/);
  const { settings, defaults, choices } = run.variant;
  return Object.entries({ ...defaults, ...settings, ...choices, seed: run.seed }).some(
    ([name, value]) =>
      `.${name}`.endsWith(`.${key}`) && (!typed || value.toLowerCase() === typed || Number(value) === Number(typed)),
  );
}

function runHas(run, word) {
  if (word.includes("=") && hasSetting(run, word)) return true;
  if (word === "unfinished") return run.status === "unfinished" || run.status === "interrupted";
  if (STATUSES.includes(word)) return run.status === word;
  const names = [run.name, ...run.places.map((place) => place.name)].join(" ").toLowerCase();
  if (word.includes("=")) return `${names} ${run.command}`.toLowerCase().split(/,?\s/).includes(word);
  return [run.id, names, ...Object.entries(run.variant.settings).flat()].join(" ").toLowerCase().includes(word);
}

function comparisonHas(answer, word) {
  const { name } = answer.dataset;
  const isAboutRuns = word.includes("=") || STATUSES.includes(word);
  if (isAboutRuns) {
    const own = [...runs.values()].filter((run) => run.places.some((place) => place.comparison === name));
    return name.toLowerCase() === word || own.some((run) => runHas(run, word));
  }
  const parts = document.getElementById(`in-${name}`).querySelectorAll(".findings, .scores td:not(.number), .scores th, pre");
  return [name, ...[answer, ...parts].map((part) => part.textContent)].join(" ").toLowerCase().includes(word);
}

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(/,?\s+/).filter(Boolean);
  for (const answer of document.querySelectorAll(".answer")) {
    answer.hidden = !words.every((word) => comparisonHas(answer, word));
  }
  const found = [...runs.values()].filter((run) => words.length && words.every((word) => runHas(run, word)));
  const items = found
    .slice(0, MOST_MATCHING_RUNS)
    .map((run) => element("li", {}, runLink(run, `${run.name}, seed ${run.seed}`), " ", element("code", {}, run.id)));
  const heading = found.length > items.length ? `The first ${items.length} runs` : "Runs";
  document.getElementById("matching-runs").replaceChildren(...(items.length ? [element("h2", {}, heading), element("ul", {}, items)] : []));
  const count = document.querySelectorAll(".answer:not([hidden])").length;
  document.getElementById("matches").textContent = words.length ? `Comparisons found: ${count}. Runs found: ${found.length}.` : "";
  if (shownView.id !== "answers") {
    history.pushState(null, "", "#answers"); // unlike a link, this leaves the cursor in the search box
    showView();
  }
  scrollTo(0, 0);
});
