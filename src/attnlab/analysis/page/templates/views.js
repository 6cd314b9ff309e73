// One view is shown at a time. The address names it, so links, bookmarks and the back button work.
const menu = document.getElementById("menu");
const scrolled = new Map();
let shownView = null;

// Such as #in-COMPARISON, #run-ID, or #run-ID/COMPARISON for a run under the name that it has there.
function viewAt(address) {
  if (address === "" || address === "answers") return document.getElementById("answers");
  const [id, comparison] = address.replace(/^run-/, "").split("/");
  if (address.startsWith("run-") && runs.has(id)) {
    document.getElementById("run").replaceChildren(...runView(runs.get(id), comparison));
    return document.getElementById("run");
  }
  document.querySelector("#unknown code").textContent = `#${address}`;
  return (address.startsWith("in-") && document.getElementById(address)) || document.getElementById("unknown");
}

function showView() {
  let address = location.hash.slice(1);
  try {
    address = decodeURIComponent(address);
  } catch {} // a broken address is an unknown one
  const view = viewAt(address);
  scrolled.set(shownView, scrollY);
  for (const other of document.querySelectorAll(".view")) other.hidden = other !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = decodeURIComponent(link.hash.slice(1)) === view.id ? "page" : null;
  }
  document.title = `${view.querySelector("h1").textContent} · attnlab results`;
  menu.ariaExpanded = false;
  document.querySelector("dialog").close();
  scrollTo(0, view.id === "run" ? 0 : (scrolled.get(view) ?? 0));
  shownView = view;
}

history.scrollRestoration = "manual";
menu.addEventListener("click", () => (menu.ariaExpanded = menu.ariaExpanded !== "true"));
document.querySelector("nav").addEventListener("click", () => (menu.ariaExpanded = false));
addEventListener("hashchange", showView);
showView();
