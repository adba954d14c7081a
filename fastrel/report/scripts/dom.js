// Building blocks of the page. Users' text enters it only as text nodes, so it is never read as markup.

const byId = (id) => document.getElementById(id);
const figure = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

function percent(share) {
  if (share > 0 && share < 0.005) return "under 1%";
  return share >= 0.995 && share < 1 ? "over 99%" : `${Math.round(100 * share)}%`;
}

/** An element from a name such as "p" or "p.aside". Children that are null or false are left out. */
function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.classList.add(...classes);
  made.append(...present(children));
  return made;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function button(text, action) {
  const made = element("button", text);
  made.addEventListener("click", () => action(made));
  return made;
}

/** A link that opens a place in the explorer; main.js follows it. */
function linkTo(place, ...children) {
  const made = element("a", ...children);
  made.href = `#${new URLSearchParams(place)}`;
  return made;
}

function coloured(name, colour, ...children) {
  const made = element(name, ...children);
  made.style.setProperty("--colour", colour);
  return made;
}

/** A list that shows its first rows, and the rest on request. `row(item)` gives a row's children. */
function pagedList(items, row, firstRows = 30) {
  const MORE_ROWS = 2000;
  const list = element("ul.rows");
  const more = button("", () => add(MORE_ROWS));
  more.className = "more";
  function add(count) {
    const start = list.children.length;
    list.append(...items.slice(start, start + count).map((item) => element("li", row(item))));
    const left = items.length - list.children.length;
    more.hidden = left === 0;
    more.textContent =
      left > MORE_ROWS
        ? `Show ${figure(MORE_ROWS)} more of ${figure(items.length)}`
        : `Show all ${figure(items.length)}`;
  }
  add(firstRows);
  return [list, more];
}
