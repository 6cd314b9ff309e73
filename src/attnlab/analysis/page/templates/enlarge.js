// A click on a plot shows all of it in the whole window. A further click zooms in on that place.
// The open plot is an entry in the browser's history, so the back button closes it.
const dialog = document.querySelector("dialog");
const frame = dialog.querySelector("figure");

function enlarge(figure) {
  const plot = figure.querySelector(".plot");
  const copy = plot.cloneNode(true);
  frame.className = figure.className;
  frame.replaceChildren(copy);
  dialog.showModal();
  const fitting = Math.min(frame.clientWidth, (frame.clientHeight * plot.offsetWidth) / plot.offsetHeight);
  copy.style.width = `${Math.max(plot.offsetWidth, Math.floor(fitting) - 2)}px`;
  history.pushState("enlarged", "");
}

// The place (x, y) of the window stays where it is.
function zoom(factor, x = innerWidth / 2, y = innerHeight / 2) {
  const plot = frame.querySelector(".plot");
  const before = plot.getBoundingClientRect();
  plot.style.width = `${before.width * factor}px`;
  const after = plot.getBoundingClientRect();
  frame.scrollBy(after.x + (x - before.x) * factor - x, after.y + (y - before.y) * factor - y);
}

document.querySelector("main").addEventListener("click", (event) => {
  if (event.target.matches(".plot img") && openPoint(event)) return;
  if (event.target.matches(".plot img, .enlarge")) enlarge(event.target.closest("figure"));
});

dialog.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("img") && !openPoint(event)) zoom(2, event.clientX, event.clientY);
  if (target.value) zoom(Number(target.value));
  if (target.id === "close" || target === dialog) dialog.close();
  if (target.hash) {
    event.preventDefault();
    location.replace(target.hash); // the run takes the plot's place in the history
  }
});
dialog.addEventListener("close", () => history.state === "enlarged" && history.back());
addEventListener("popstate", () => dialog.close());
