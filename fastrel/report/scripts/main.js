// Keeps the map, the panel and the controls at one place, which the address holds so that Back works.
//
// A place has a `view`, and may have a `group`, a `node` (with the `partner` of a missing link), or a `shade`
// of the `column` that colours the map. A `layer` limits the links.

// A notebook's frame has no address of its own, and must not fill its host's history.
const HAS_ADDRESS = location.protocol !== "about:";
const map = new GraphMap(byId("map"), describePicture);
let place;

/** From an address such as "#view=1&group=3". Parts that name nothing in this page are dropped. */
function readPlace(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const numberIn = (name, list) =>
    /^\d+$/.test(fields.get(name)) && list?.[+fields.get(name)] !== undefined ? +fields.get(name) : undefined;
  const view = VIEWS[numberIn("view", VIEWS) ?? DATA.fittedView];
  const column = DATA.columns[numberIn("column", DATA.columns)];
  const [group, node] = [numberIn("group", view.sizes), numberIn("node", NAMES)];
  return {
    view,
    column,
    node,
    group: view.sizes[group] ? group : undefined,
    partner: node === undefined ? undefined : numberIn("partner", NAMES),
    shade: column?.isScale ? undefined : numberIn("shade", column?.key),
    layer: numberIn("layer", DATA.links.layers),
  };
}

/** Opens `target`. The view, the colouring and the layer stay as they are, unless it names others. */
function go(target, { keepCamera = false } = {}) {
  const kept = { view: place.view.number, column: DATA.columns.indexOf(place.column), layer: place.layer };
  const hash = `#${new URLSearchParams(Object.entries({ ...kept, ...target }).filter(([, number]) => number >= 0))}`;
  if (HAS_ADDRESS && hash !== location.hash) history.pushState(null, "", hash);
  show(hash, { keepCamera });
}

function show(hash, { keepCamera = false } = {}) {
  place = readPlace(hash);
  const { view, column, layer } = place;
  const chosen = {
    scale: view.kind === "scale" ? view.number : DATA.fittedView,
    period: view.kind === "period" ? view.number : DATA.fittedView,
    colour: DATA.columns.indexOf(column),
    layer: layer ?? -1,
  };
  for (const [id, value] of Object.entries(chosen)) if (byId(id)) byId(id).value = value;
  byId("search").value = "";
  fillPanel(panelFor(place));
  map.show(buildScene(place), { keepCamera });
  fillKey();
}

function fillKey() {
  byId("key").replaceChildren(...present(colourKey(place, map.scene.stage)));
}

function fillPanel(children) {
  byId("panel").replaceChildren(...present(children));
  byId("panel").scrollTop = 0;
}

function describePicture({ stage, nLinksLeftOut }) {
  const notes = [
    stage.note ?? "The links alone place the nodes, and a larger node has more links.",
    stage.discs.length > 0 && place.column && "Its nodes will then have the column's colours.",
    place.view.kind === "period" &&
      `The links are those of ${place.view.activeLinks ? "this period" : "all periods"}.`,
    nLinksLeftOut > 0 && "Only a sample of the links is drawn: zoom in for more.",
    DATA.nodes.sides && stage.nodes.length > 0 && `Squares are from the ${DATA.sideNames[1]}.`,
    DATA.links.signed && stage.nodes.length > 0 && "Red links are negative.",
  ];
  byId("caption").textContent = present(notes).join(" ");
}

function showTip(found, left, top) {
  const tip = byId("tip");
  tip.hidden = !found;
  map.canvas.style.cursor = found ? "pointer" : "";
  if (!found) return;
  const { view, column } = place;
  const { node, group = view.groupOf(node) } = found;
  const lines =
    node === undefined
      ? [view.names[group], counted(view.sizes[group], "node"), view.marks[group]?.[0]]
      : [
          NAMES[node],
          DATA.hasGroups && view.names[group],
          column && `${column.name}: ${valueOf(column, node) ?? "not given"}`,
          counted(degreeOf(node), "link"),
        ];
  tip.replaceChildren(...present(lines).map((text) => element("div", element("bdi", text))));
  tip.style.left = `${Math.max(Math.min(left + 14, map.camera.width - tip.offsetWidth), 0)}px`;
  tip.style.top = `${top + 16 + tip.offsetHeight > map.camera.height ? top - tip.offsetHeight - 8 : top + 16}px`;
}

listenToGestures(map, {
  onHover: showTip,
  onClick(found) {
    if (found) go(found, { keepCamera: found.node !== undefined });
    else if (DATA.nodes.x) go({}, { keepCamera: true });
  },
});

document.addEventListener("click", (event) => {
  const target = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (target === undefined) return;
  event.preventDefault();
  const hadFocus = byId("panel").contains(document.activeElement);
  go(Object.fromEntries(new URLSearchParams(target.slice(1))));
  if (hadFocus) byId("panel").focus({ preventScroll: true });
  if (byId("map").getBoundingClientRect().top < 0) byId("explorer").scrollIntoView();
});

byId("search").addEventListener("input", ({ target }) => {
  const typed = target.value.trim();
  fillPanel(typed ? searchPanel(place, typed) : panelFor(place));
});
byId("search").addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target.value.trim()) byId("panel").querySelector("a")?.click();
});

// A control changes one thing. An open node stays open, and so does a group whose number still means the same.
function listenToControl(id, change) {
  byId(id)?.addEventListener("change", ({ target }) => {
    const { node, partner, group, shade } = place;
    go({ node, partner, group, shade, ...change(+target.value) }, { keepCamera: true });
  });
}
listenToControl("scale", (view) => ({ view, group: undefined }));
listenToControl("period", (view) =>
  VIEWS[view].kind === place.view.kind ? { view } : { view, group: undefined },
);
listenToControl("colour", (column) => ({ column, shade: undefined }));
listenToControl("layer", (layer) => ({ layer }));

// The canvas holds pixels, so it is drawn anew for dark mode and for paper.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => map.draw());
function setPrinting(isPrinting) {
  document.documentElement.classList.toggle("printing", isPrinting);
  if (isPrinting) for (const more of document.querySelectorAll("#panel .more:not([hidden])")) more.click();
  fillKey();
  map.draw();
}
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));

addEventListener("popstate", () => show(location.hash));
show(location.hash);
