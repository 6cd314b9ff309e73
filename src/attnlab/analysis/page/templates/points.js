// The points of a plot may overlap, so a click goes to the nearest one. If several are as near, the reader chooses.
const REACH = 10; // in pixels
const AS_NEAR = { mouse: 1.5, touch: 6 };

function pointsAt(event) {
  const distances = [...event.target.closest(".plot").querySelectorAll(".point")].map((point) => {
    const box = point.getBoundingClientRect();
    return [point, Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY)];
  });
  const nearest = Math.min(...distances.map(([, distance]) => distance));
  if (nearest > REACH) return [];
  const limit = nearest + (AS_NEAR[event.pointerType] ?? AS_NEAR.mouse);
  const near = distances.filter(([, distance]) => distance <= limit).map(([point]) => [point.hash, point]);
  return [...new Map(near).values()];
}

// Returns whether the click was meant for a point.
function openPoint(event) {
  const points = pointsAt(event);
  if (points.length === 1) points[0].click();
  if (points.length > 1) {
    const links = points.map((point) => element("a", { href: point.hash }, point.title));
    const choices = element("div", { class: "choices" }, "Several runs are here:", links);
    document.querySelector("dialog[open], body:not(:has(dialog[open]))").append(choices);
    choices.style.left = `${Math.min(event.clientX, innerWidth - choices.offsetWidth - 20)}px`;
    choices.style.top = `${Math.min(event.clientY + REACH, innerHeight - choices.offsetHeight)}px`;
  }
  return points.length > 0;
}

for (const type of ["click", "popstate", "wheel", "touchmove"]) {
  const close = (event) => {
    const isScrollingThem = type !== "click" && event.target.closest?.(".choices");
    if (!isScrollingThem) document.querySelector(".choices")?.remove();
  };
  addEventListener(type, close, { capture: true, passive: true });
}

addEventListener("pointermove", (event) => {
  if (!event.target.matches?.(".plot img")) return;
  const points = pointsAt(event);
  event.target.title = points.map((point) => point.title).join("\n");
  event.target.style.cursor = points.length ? "pointer" : "";
});
