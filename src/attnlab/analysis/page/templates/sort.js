// A click on a header sorts by that column, and another reverses it. Cells without a value stay last.
function sortKey(cell) {
  const text = cell.textContent.trim();
  const number = parseFloat(text.replaceAll(",", "").replace(/^[^\d+-]*/, "")); // as in "* 6.80" and "<0.0001"
  if (cell.matches(".number")) return Number.isNaN(number) ? null : number;
  return text && Number.isFinite(Number(text)) ? Number(text) : text || null;
}

function inOrder(a, b) {
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true });
}

for (const header of document.querySelectorAll(".sortable th")) {
  header.addEventListener("click", () => {
    const table = header.closest("table");
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const key = (row) => sortKey(row.cells[header.cellIndex]);
    const rows = [...table.tBodies[0].rows];
    const filled = rows.filter((row) => key(row) !== null).sort((a, b) => sign * inOrder(key(a), key(b)));
    table.tBodies[0].prepend(...filled);
    for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  });
}
