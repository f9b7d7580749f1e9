// The page shows one label at a time. The URL names it, so that Back and bookmarks work.

const links = [...document.querySelectorAll(".label-list a")];
const articleOf = (link) => document.getElementById(link.hash.slice(1));

function showLabel() {
  const chosen = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    articleOf(link).classList.toggle("chosen", link === chosen);
    link.removeAttribute("aria-current");
  }
  chosen.setAttribute("aria-current", "true");
  const list = chosen.parentElement;
  const lowest = chosen.offsetTop + chosen.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), chosen.offsetTop);
  if (chosen.hash === location.hash) articleOf(chosen).scrollIntoView();
}

// The list shows three tokens of a label, but a search looks through all of them.
for (const link of links) {
  const names = articleOf(link).querySelectorAll("h3 > bdi, td > bdi");
  searchTexts.set(link, fold([...names].map((name) => name.textContent).join(" ")));
}

if (links.length > 0) {
  showLabel();
  addEventListener("hashchange", showLabel);
}
