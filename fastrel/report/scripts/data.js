// The graph and its groups, as data.py and views.py packed them. Nodes are numbered by falling degree.

const DATA = JSON.parse(byId("data").textContent);
const NAMES = DATA.nodes.names;
const N_NODES = NAMES.length;

/** A function that does its work at the first call only, so that a large page opens before it is all read. */
function once(compute) {
  let value;
  return () => (value ??= compute());
}

function unpack(packed) {
  if (!packed) return null;
  if (!packed.array) {
    const text = atob(packed.base64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    packed.array = new window[packed.type](bytes.buffer);
  }
  return packed.array;
}

const degreeOf = (node) => unpack(DATA.nodes.degrees)[node];

function nodesWhere(test) {
  const found = [];
  for (let node = 0; node < N_NODES; node++) if (test(node)) found.push(node);
  return found;
}

/** [value, count] pairs, the commonest first. */
function tally(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((first, second) => second[1] - first[1] || first[0] - second[0]);
}

const links = once(() => {
  const targets = unpack(DATA.links.targets);
  const sources = new Uint32Array(targets.length);
  let start = 0;
  unpack(DATA.links.counts).forEach((count, node) => sources.fill(node, start, (start += count)));
  return { sources, targets, weights: unpack(DATA.links.weights), kinds: unpack(DATA.links.kinds) };
});

/** The links at each node, in compressed sparse rows. */
const incidence = once(() => {
  const { sources, targets } = links();
  const starts = new Uint32Array(N_NODES + 1);
  for (const ends of [sources, targets])
    for (let link = 0; link < ends.length; link++) starts[ends[link] + 1]++;
  for (let node = 0; node < N_NODES; node++) starts[node + 1] += starts[node];
  const next = starts.slice();
  const rows = new Uint32Array(2 * sources.length);
  for (const ends of [sources, targets])
    for (let link = 0; link < ends.length; link++) rows[next[ends[link]]++] = link;
  return { starts, rows };
});

function linksAt(node) {
  const { starts, rows } = incidence();
  return rows.subarray(starts[node], starts[node + 1]);
}

const otherEnd = (link, node) => links().sources[link] + links().targets[link] - node;
const layersOf = (link) => DATA.links.layersOfKind[links().kinds[link]];

/** Those of some links that lie in a place's layer and period. */
function linksIn({ view, layer }, candidates) {
  const active = unpack(view.activeLinks);
  if (layer === undefined && !active) return candidates;
  const isActive = (link) => !active || (active[link >> 3] >> (link & 7)) & 1;
  return candidates.filter(
    (link) => isActive(link) && (layer === undefined || layersOf(link).includes(layer)),
  );
}

const neighboursOf = (node, place) =>
  Array.from(linksIn(place, linksAt(node)), (link) => otherEnd(link, node));

/** A column's value at a node as text, or null for a gap. */
const valueOf = (column, node) => column.texts[unpack(column.codes)[node] - 1] ?? null;

/** One way to divide the nodes: the model's groups, those at another scale, or those of one period. */
class View {
  constructor(packed, number) {
    Object.assign(this, packed, { number });
    this.bySize = once(() =>
      [...this.sizes.keys()]
        .filter((group) => this.sizes[group])
        .sort((a, b) => this.sizes[b] - this.sizes[a]),
    );
    this.allMembers = once(() => {
      const members = this.sizes.map(() => []);
      for (let node = 0; node < N_NODES; node++) members[this.groupOf(node)]?.push(node);
      return members;
    });
  }

  /** −1 for a node that is absent in this period. */
  groupOf(node) {
    return unpack(this.labels)[node] - 1;
  }

  membersOf(group) {
    return this.allMembers()[group];
  }

  confidenceOf(node) {
    return this.confidence ? unpack(this.confidence)[node] / 100 : null;
  }

  /** The shares that nodes have in groups other than their own, the largest first, where `field` is `value`. */
  sharesWhere(field, value) {
    if (!this.others) return [];
    const [nodes, groups, shares, isMember] = ["node", "group", "share", "isMember"].map((name) =>
      unpack(this.others[name]),
    );
    const found = [];
    unpack(this.others[field]).forEach((entry, row) => {
      if (entry !== value) return;
      found.push({
        node: nodes[row],
        group: groups[row],
        share: shares[row] / 100,
        isMember: isMember[row] === 1,
      });
    });
    return found.sort((first, second) => second.share - first.share);
  }
}

const VIEWS = DATA.views.map((packed, number) => new View(packed, number));
const viewsOfKind = (kind) => VIEWS.filter((view) => view.kind === kind);
