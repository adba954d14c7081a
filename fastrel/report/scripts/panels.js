// The panel beside the map: all groups, one group, one node, the nodes with one value, or what a search found.

const aside = (...children) => element("span.aside", ...children);
const heading = (text) => element("h3", text);
const nodeLink = (node) => linkTo({ node }, element("bdi", NAMES[node]));
const groupBadge = (view, group) => coloured("span.badge", view.colours[group], `${group}`);

function groupLink(view, group) {
  if (group < 0) return aside("absent");
  return linkTo(
    { view: view.number, group },
    groupBadge(view, group),
    " ",
    element("bdi", view.names[group]),
  );
}

/** A row of a list: the main thing, a note on its right, and perhaps a line below. */
const row = (main, note, below) => [
  element("span.main", main),
  aside(note),
  below && element("span.below", below),
];

function groupRows(view, groups) {
  return pagedList(groups, (group) =>
    row(groupLink(view, group), counted(view.sizes[group], "node"), view.marks[group]?.[0]),
  );
}

/** Rows of nodes, each with its group below it. */
function nodeRows(view, nodes, note = (node) => counted(degreeOf(node), "link")) {
  return pagedList(nodes, (node) =>
    row(nodeLink(node), note(node), DATA.hasGroups && groupLink(view, view.groupOf(node))),
  );
}

function countRows(view, counts, noun) {
  return pagedList(counts, ([group, count]) => row(groupLink(view, group), counted(count, noun)), 5);
}

function overviewPanel({ view }) {
  const everyone = button("Download all nodes as CSV", () =>
    download(
      "groups.csv",
      nodeTable(
        nodesWhere(() => true),
        view,
      ),
    ),
  );
  if (!DATA.hasGroups && view.number === DATA.fittedView) {
    return [
      element("h2", "The best linked nodes"),
      nodeRows(
        view,
        nodesWhere(() => true),
      ),
      element("p.actions", everyone),
    ];
  }
  const groups = view.bySize();
  return [
    element("h2", counted(groups.length, "group"), view.kind === "period" && ` in period ${view.title}`),
    groupRows(view, groups),
    element("p.actions", everyone),
  ];
}

function groupPanel({ view, group }) {
  const members = view.membersOf(group);
  const shares = view.sharesWhere("group", group);
  const [partial, possible] = [true, false].map((isMember) =>
    shares.filter((entry) => entry.isMember === isMember),
  );
  const [inside, touching] = [view.inside[group], view.touching[group]];
  const kind = DATA.links.signed ? "positive link" : "link";
  const shareRows = (entries) =>
    pagedList(entries, ({ node, share }) =>
      row(nodeLink(node), shareText(share), ["mainly in ", groupLink(view, view.groupOf(node))]),
    );
  const memberNote = (node) => [
    counted(degreeOf(node), "link"),
    view.activeLinks && " in all",
    view.confidence && ` · ${likely(view.confidenceOf(node))}`,
  ];
  return [
    element("h2", groupBadge(view, group), " ", element("bdi", view.names[group])),
    element(
      "p",
      counted(view.sizes[group], "node"),
      partial.length > 0 && `, and ${figure(partial.length)} more shared with other groups`,
      touching
        ? `. ${figure(inside)} of its ${counted(touching, kind)} (${percent(inside / touching)}) stay inside it.`
        : `, without ${kind}s.`,
    ),
    view.marks[group] && [
      heading("What marks it"),
      element(
        "ul.marks",
        view.marks[group].map((mark) => element("li", mark)),
      ),
    ],
    heading(
      members.length < view.sizes[group] ? `Its ${figure(members.length)} best linked members` : "Members",
    ),
    exportButtons([...members, ...partial.map((entry) => entry.node)], view, `group-${group}.csv`),
    pagedList(members, (node) => row(nodeLink(node), memberNote(node)), 12),
    partial.length > 0 && [heading("Members shared with other groups"), shareRows(partial)],
    possible.length > 0 && [
      heading(DATA.overlaps ? "On its fringe" : "May belong here"),
      shareRows(possible),
    ],
    linkedGroups(view, group),
    relatives(view, members),
  ];
}

const likely = (chance) => `${percent(chance)} likely`;
// Where groups overlap, a membership is a share of the node and not a chance.
const shareText = (share) => (DATA.overlaps ? `${percent(share)} share` : likely(share));

function linkedGroups(view, group) {
  const ends = view
    .membersOf(group)
    .flatMap((node) => neighboursOf(node, { view }).map((other) => view.groupOf(other)));
  const counts = tally(ends.filter((other) => other !== group && other >= 0));
  return counts.length > 0 && [heading("Links to other groups"), countRows(view, counts, "link")];
}

/** Where a group's members are one scale up and down, or one period earlier and later. */
function relatives(view, members) {
  const titles =
    view.kind === "period" ? ["The period before", "The period after"] : ["Part of", "Divides into"];
  return [view.number - 1, view.number + 1].map((number, side) => {
    const other = VIEWS[number];
    if (other?.kind !== view.kind) return null;
    const counts = tally(members.map((node) => other.groupOf(node)));
    const isSame = counts.length === 1 && other.membersOf(counts[0][0])?.length === members.length;
    return view.kind === "scale" && isSame ? null : [heading(titles[side]), countRows(other, counts, "node")];
  });
}

function groupsOfNode(view, node) {
  const [group, others] = [view.groupOf(node), view.sharesWhere("node", node)];
  const chance = group >= 0 && view.confidence && likely(view.confidenceOf(node));
  return [
    heading(DATA.overlaps ? "Main group" : "Group"),
    element("ul.rows", element("li", row(groupLink(view, group), chance))),
    others.length > 0 && [
      heading(DATA.overlaps ? "Also partly in" : "May instead be in"),
      pagedList(others, (entry) => row(groupLink(view, entry.group), shareText(entry.share))),
    ],
  ];
}

function nodePanel({ view, node, partner, layer }) {
  const facts = DATA.columns.map((column) => [column.name, valueOf(column, node) ?? aside("not given")]);
  if (DATA.nodes.ids && !DATA.nodes.sides) facts.unshift(["id", DATA.nodes.ids[node]]);
  if (DATA.nodes.sides) facts.unshift(["side", DATA.sideNames[unpack(DATA.nodes.sides)[node]]]);
  const suggested = DATA.suggestions.filter(
    ({ ends }) => ends.includes(node) && (partner === undefined || ends.includes(partner)),
  );
  const periods = viewsOfKind("period");
  const suggestions = suggested.length > 0 && [
    heading("May be missing a link to"),
    pagedList(
      suggested,
      ({ ends, chance, reasons }) => row(nodeLink(ends[0] + ends[1] - node), chance, reasons),
      3,
    ),
  ];
  return [
    element("h2", /^\d+$/.test(NAMES[node]) && "Node ", element("bdi", NAMES[node])),
    partner !== undefined && suggestions,
    DATA.hasGroups && groupsOfNode(view, node),
    facts.length > 0 && [
      heading("Attributes"),
      element(
        "dl",
        facts.map(([name, value]) => [element("dt", name), element("dd", value)]),
      ),
    ],
    periods.length > 0 && [
      heading("Period by period"),
      pagedList(periods, (period) => row(groupLink(period, period.groupOf(node)), period.title), 8),
    ],
    neighbours(view, node, layer),
    partner === undefined && suggestions,
  ];
}

function neighbours(view, node, layer) {
  const all = linksAt(node);
  const shown = [...linksIn({ view, layer }, all)];
  const { sources, weights, kinds } = links();
  const byNeighbour = new Map();
  shown.sort(
    (a, b) =>
      (weights ? Math.abs(weights[b]) - Math.abs(weights[a]) : 0) || otherEnd(a, node) - otherEnd(b, node),
  );
  for (const link of shown)
    byNeighbour.set(otherEnd(link, node), [...(byNeighbour.get(otherEnd(link, node)) ?? []), link]);
  const about = (link) =>
    present([
      DATA.links.directed && (sources[link] === node ? "outgoing" : "incoming"),
      kinds &&
        `(${layersOf(link)
          .map((number) => DATA.links.layers[number])
          .join(", ")})`,
      weights &&
        `${view.activeLinks || layer !== undefined ? "total " : ""}weight ${weights[link].toLocaleString("en", { maximumSignificantDigits: 6 })}`,
    ]).join(" ");
  const nodes = [...byNeighbour.keys()];
  const counts = tally(nodes.map((other) => view.groupOf(other)));
  return [
    element(
      "h3",
      counted(nodes.length, "neighbour"),
      layer !== undefined && ` by ${DATA.links.layers[layer]}`,
      view.activeLinks && " in this period",
    ),
    all.length < degreeOf(node) &&
      element("p.aside", `This page holds ${figure(all.length)} of its ${counted(degreeOf(node), "link")}.`),
    nodes.length > 0 && [
      element(
        "div.bands",
        counts.map(([group, count]) => band(view, group, count)),
      ),
      exportButtons(nodes, view, "neighbours.csv"),
      nodeRows(view, nodes, (other) => byNeighbour.get(other).map((link) => element("div", about(link)))),
    ],
  ];
}

function band(view, group, count) {
  const made = coloured("span", view.colours[group] ?? NO_GROUP);
  made.style.flex = count;
  made.title = `${figure(count)} in ${view.names[group] ?? "no group"}`;
  return made;
}

function valuePanel({ view, column, shade }) {
  const nodes = nodesWhere((node) => unpack(column.shades)[node] === shade);
  return [
    element("h2", element("bdi", column.name), ": ", element("bdi", column.key[shade])),
    DATA.hasGroups && [
      heading("By group"),
      countRows(view, tally(nodes.map((node) => view.groupOf(node))), "node"),
    ],
    heading(counted(nodes.length, "node")),
    exportButtons(nodes, view, "nodes.csv"),
    nodeRows(view, nodes),
  ];
}

function searchPanel({ view }, typed) {
  const [nodes, groups] = [findNodes(typed), DATA.hasGroups ? findGroups(typed, view) : []];
  return [
    element("h2", `${counted(nodes.length, "node")} found`),
    nodeRows(view, nodes),
    groups.length > 0 && [heading(counted(groups.length, "group")), groupRows(view, groups)],
  ];
}

/** The way back from a place: all groups, then the node's group. */
function trail({ view, group, node, shade }) {
  if ([group, node, shade].every((part) => part === undefined)) return [];
  const steps = [linkTo({ view: view.number }, DATA.hasGroups ? "‹ All groups" : "‹ All nodes")];
  if (node !== undefined && DATA.hasGroups && view.groupOf(node) >= 0)
    steps.push(" / ", groupLink(view, view.groupOf(node)));
  return element("nav", steps);
}

function panelFor(place) {
  const { node, group, shade } = place;
  const panel =
    node !== undefined
      ? nodePanel
      : group !== undefined
        ? groupPanel
        : shade !== undefined
          ? valuePanel
          : overviewPanel;
  return [trail(place), panel(place)];
}

/** What the map's colours mean. */
function colourKey({ view, column, group, node }, stage) {
  const MOST_GROUPS = 7;
  const entry = (place, colour, text) => linkTo(place, coloured("span.dot", colour), element("bdi", text));
  if (column && !stage.discs.length) {
    const title = element("b", column.name);
    if (!column.isScale)
      return [title, column.used.map((shade) => entry({ shade }, column.colours[shade], column.key[shade]))];
    const ramp = element("span.ramp");
    ramp.style.background = `linear-gradient(to right, ${column.colours.slice(0, -1)})`;
    const hasGaps = column.used.includes(column.colours.length - 1);
    return [
      title,
      element("span", column.key[0], ramp, column.key[1]),
      hasGaps && element("span", coloured("span.dot", column.colours.at(-1)), "no value"),
    ];
  }
  if (!DATA.hasGroups && view.number === DATA.fittedView) return [];
  const opened = node === undefined ? group : view.groupOf(node);
  if (stage.group !== undefined) return [groupLink(view, stage.group)];
  const groups = [...new Set([...(opened >= 0 ? [opened] : []), ...view.bySize()])];
  // A screen has room for few; paper has none of the panel's links to the rest.
  const most = document.documentElement.classList.contains("printing") ? 60 : MOST_GROUPS;
  const nOthers = groups.splice(groups.length > most + 1 ? most : groups.length).length;
  return [
    groups.map((number) => groupLink(view, number)),
    nOthers > 0 && linkTo({ view: view.number }, `and ${counted(nOthers, "more group")}`),
  ];
}
