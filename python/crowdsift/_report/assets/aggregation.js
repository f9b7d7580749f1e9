// An alignment arrives as one wide table. It is wrapped into lines that fit the page, and
// each line repeats the workers' names.

function lineOf(whole, start, stop) {
  const table = whole.cloneNode(false);
  for (const group of whole.children) {
    const groupCopy = table.appendChild(group.cloneNode(false));
    for (const row of group.rows) {
      const cells = [row.cells[0], ...[...row.cells].slice(start, stop)];
      groupCopy.appendChild(row.cloneNode(false)).append(...cells.map((cell) => cell.cloneNode(true)));
    }
  }
  return table;
}

function wrap(alignment, whole) {
  alignment.replaceChildren(whole);
  const widths = [...whole.rows[0].cells].map((cell) => cell.getBoundingClientRect().width);
  const room = alignment.clientWidth - widths[0] - 1;
  const starts = [1];
  let used = 0;
  for (let column = 1; column < widths.length; column++) {
    if (used > 0 && used + widths[column] > room) {
      starts.push(column);
      used = 0;
    }
    used += widths[column];
  }
  alignment.replaceChildren(...starts.map((start, line) => lineOf(whole, start, starts[line + 1])));
}

for (const alignment of document.querySelectorAll(".alignment")) {
  const task = alignment.closest("details");
  const whole = alignment.firstElementChild;
  let wrappedWidth = 0;
  const refresh = () => {
    const width = task.open ? alignment.clientWidth : 0;
    if (width === 0 || width === wrappedWidth) return;
    wrappedWidth = width;
    wrap(alignment, whole);
  };
  // Read now, while each answer is still one unbroken row.
  searchText(task);
  task.addEventListener("toggle", refresh);
  // Wrapping changes the height, which an observer may not do within its own callback.
  new ResizeObserver(() => requestAnimationFrame(refresh)).observe(task);
}
