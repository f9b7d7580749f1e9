"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

function fold(text) {
  return text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");
}

function compareCells(first, second, sign) {
  if (!("value" in first.dataset)) {
    return sign * collator.compare(first.textContent, second.textContent);
  }
  const [a, b] = [Number(first.dataset.value), Number(second.dataset.value)];
  // Missing numbers go last in either order.
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
  return sign * ((a > b) - (a < b));
}

// Each entry is a tbody, so that a token's examples move with it.
function sortBy(heading) {
  const table = heading.closest("table");
  const column = heading.cellIndex;
  const current = heading.getAttribute("aria-sort");
  const ascending = current ? current === "descending" : column === 0;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const cell = (entry) => entry.rows[0].cells[column];
  const entries = [...table.tBodies];
  table.append(...entries.sort((a, b) => compareCells(cell(a), cell(b), ascending ? 1 : -1)));
}

const searchTexts = new WeakMap();

// Numbers are not searched, or a search for worker 17 would find every rate with a 17 in it.
function searchText(item) {
  if (!searchTexts.has(item)) {
    const parts = item.matches("tbody") ? item.querySelectorAll("bdi, p") : [item];
    searchTexts.set(item, fold([...parts].map((part) => part.textContent).join(" ")));
  }
  return searchTexts.get(item);
}

function search(input) {
  const scope = input.closest("[data-searchable]");
  const query = fold(input.value).trim();
  const items = [...scope.querySelectorAll(scope.dataset.searchable)];
  for (const item of items) item.hidden = !searchText(item).includes(query);
  const found = items.filter((item) => !item.hidden).length;
  input.nextElementSibling.value = query ? `${found} of ${items.length} match` : "";
}

document.addEventListener("click", (event) => {
  const heading = event.target.closest(".sortable th");
  if (heading) sortBy(heading);
});
document.addEventListener("input", (event) => search(event.target));
