// What the map shows at a place in the explorer, in the layout's units: about one node to a unit of area.
//
// A scene has a `stage` (nodes with positions and the links among them, or a disc for each group), a colour
// for each node, the `chosen` nodes that stand out, `tags` that name groups, and the `frame` to look at.

const MOST_TAGS = 30;
const NO_GROUP = "#c4c9d2";

const wholeGraph = once(() => {
  const nodes = nodesWhere(() => true);
  return nodeStage(nodes, [...links().sources.keys()], { x: unpack(DATA.nodes.x), y: unpack(DATA.nodes.y) });
});

function nodeStage(nodes, stageLinks, places) {
  const meanDegree = nodes.reduce((sum, node) => sum + degreeOf(node), 0) / nodes.length;
  const sizes = new Float32Array(N_NODES); // 0 for a node that is not on the stage
  for (const node of nodes)
    sizes[node] = Math.min(Math.max((degreeOf(node) + 1) / (meanDegree + 1), 0.3), 12) ** 0.33;
  // Shuffled, so that the first links are a fair sample where there are too many to draw.
  for (let at = 1; at < stageLinks.length; at++) {
    const other = (Math.imul(at, 2654435761) >>> 0) % (at + 1);
    [stageLinks[at], stageLinks[other]] = [stageLinks[other], stageLinks[at]];
  }
  return {
    nodes,
    links: stageLinks,
    sizes,
    ...places,
    discs: [],
    ties: [],
    frame: frameAround(nodes, places),
  };
}

function groupStage(view, group) {
  if (view.opened?.group !== group) {
    const members = view.membersOf(group).slice(0, DATA.mostDrawn);
    const isMember = new Set(members);
    const { targets } = links();
    const inside = members.flatMap((node) =>
      [...linksAt(node)].filter((link) => targets[link] !== node && isMember.has(targets[link])),
    );
    const drawn =
      members.length < view.sizes[group] ? `the ${figure(members.length)} best linked of its` : "its";
    const note = `Only group ${group} is drawn: ${drawn} ${counted(view.sizes[group], "node")} and the links among them.`;
    view.opened = { group, note, ...nodeStage(members, inside, placeGroup(members, inside)) };
  }
  return view.opened;
}

function discStage(view) {
  const { groups, x, y, radii, ties } = view.discs;
  const discs = groups.map((group, at) => ({
    group,
    x: x[at],
    y: y[at],
    radius: radii[at],
    colour: view.colours[group],
  }));
  const corners = (centres) =>
    [-1, 1].flatMap((side) => centres.map((centre, at) => centre + side * radii[at]));
  const frame = frameAround([...corners(x).keys()], { x: corners(x), y: corners(y) });
  const nNodes = groups.reduce((sum, group) => sum + view.sizes[group], 0);
  const nGroups = view.bySize().length;
  const which =
    groups.length < nGroups ? `the ${groups.length} largest of ${figure(nGroups)} groups` : "the groups";
  const note = `The graph is too large to draw whole. The discs are ${which}, with ${counted(nNodes, "node")}: open one to see them.`;
  return { nodes: [], links: [], discs, ties, frame, note };
}

/** The middle and the size of the box around some nodes, less a share of the outermost on each side. */
function frameAround(nodes, places, trimmed = 0) {
  const [[left, right], [top, bottom]] = [places.x, places.y].map((values) => {
    const sorted = Float32Array.from(nodes, (node) => values[node]).sort();
    const cut = Math.floor(trimmed * sorted.length);
    return [sorted[cut] ?? 0, sorted[sorted.length - 1 - cut] ?? 0];
  });
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

function stageFor({ view, group, node }) {
  if (DATA.nodes.x) return wholeGraph();
  const opened = node === undefined ? group : view.groupOf(node);
  return opened >= 0 ? groupStage(view, opened) : (view.discStage ??= discStage(view));
}

function chosenNodes(place) {
  const { view, group, node, partner, column, shade } = place;
  if (node !== undefined) {
    const ends = partner === undefined ? [node] : [node, partner];
    return [...ends, ...ends.flatMap((end) => neighboursOf(end, place))];
  }
  if (shade !== undefined) return nodesWhere((other) => unpack(column.shades)[other] === shade);
  if (group === undefined) return null;
  const partial = view.sharesWhere("group", group).filter((entry) => entry.isMember);
  return [...view.membersOf(group), ...partial.map((entry) => entry.node)];
}

function tagsFor(stage, { view, group, node, column }) {
  const tag = (number, { x, y }) => ({
    group: number,
    x,
    y,
    text: view.tags[number] ?? `${number}`,
    colour: column && !stage.discs.length ? NO_GROUP : view.colours[number],
  });
  if (stage.discs.length) return stage.discs.map((disc) => ({ ...tag(disc.group, disc), room: disc.radius }));
  if (!DATA.nodes.x || !DATA.hasGroups || node !== undefined || group !== undefined) return [];
  const large = view.bySize().filter((number) => view.sizes[number] >= Math.max(N_NODES / 200, 3));
  return large
    .filter((number) => N_NODES > 40 || number in view.tags) // among a few nodes, a number looks like one more
    .slice(0, MOST_TAGS)
    .map((number) => tag(number, frameAround(view.membersOf(number), stage, 0.4)));
}

function buildScene(place) {
  const { view, node, partner, column } = place;
  const stage = stageFor(place);
  const isOnStage = (other) => stage.sizes?.[other] > 0;
  const chosen = stage.discs.length ? null : (chosenNodes(place)?.filter(isOnStage) ?? null);
  const focus = [node, partner].filter(isOnStage);
  const isPart = chosen?.length > 0 && (focus.length > 0 || chosen.length < stage.nodes.length);
  let frame = isPart ? frameAround(chosen, stage, 0.04) : stage.frame;
  if (focus.length === 1) {
    const [x, y] = [stage.x[focus[0]], stage.y[focus[0]]];
    frame = {
      x,
      y,
      width: frame.width + 2 * Math.abs(frame.x - x),
      height: frame.height + 2 * Math.abs(frame.y - y),
    };
  }
  const [codes, colours] = column
    ? [column.shades, column.colours]
    : [view.labels, [NO_GROUP, ...view.colours]];
  return {
    stage,
    frame,
    focus,
    chosen: chosen && new Set(chosen),
    links: linksIn(place, stage.links),
    codes: unpack(codes),
    colours,
    tags: tagsFor(stage, place),
  };
}
