"use strict";

function setUpTables() {
  for (const head of document.querySelectorAll("table.sortable th")) {
    head.addEventListener("click", () => sortBy(head));
  }
  for (const field of document.querySelectorAll("[data-filters]")) {
    field.addEventListener("input", () => filter(field.dataset.filters, field.value));
  }
}

/** Figures go from the largest down at first, and names and numbering from the top. */
function sortBy(head) {
  const isNumeric = head.classList.contains("number");
  const first = isNumeric && head.cellIndex > 0 ? "descending" : "ascending";
  const other = first === "ascending" ? "descending" : "ascending";
  const order = head.getAttribute("aria-sort") === first ? other : first;
  for (const sibling of head.parentElement.cells) sibling.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", order);

  const body = head.closest("table").tBodies[0];
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = isNumeric ? (a, b) => a - b : collator.compare;
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[head.cellIndex];
    return { row, key: isNumeric ? Number(cell.dataset.value) : cell.textContent };
  });
  keyed.sort((a, b) => (order === "ascending" ? compare(a.key, b.key) : compare(b.key, a.key)));
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

function filter(id, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = [...document.getElementById(id).tBodies[0].rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById(`${id}-count`).value = words.length ? `${shown} of ${rows.length}` : "";
}
