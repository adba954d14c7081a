// Positions for one group of a graph that is too large to draw whole, found when the group is opened.
// Laplacian smoothing draws linked members together; an even spreading by rank stands in for repulsion.

function placeGroup(members, inside) {
  const [ROUNDS, SMOOTHINGS, INERTIA] = [12, 6, 0.5];
  const { sources, targets } = links();
  const rowOf = new Map(members.map((node, row) => [node, row]));
  const [firsts, seconds] = [sources, targets].map((ends) => inside.map((link) => rowOf.get(ends[link])));
  const totals = new Float32Array(members.length).fill(INERTIA);
  for (const rows of [firsts, seconds]) for (const row of rows) totals[row]++;

  function smoothed(values) {
    const sums = values.map((value) => INERTIA * value);
    for (let link = 0; link < firsts.length; link++) {
      sums[firsts[link]] += values[seconds[link]];
      sums[seconds[link]] += values[firsts[link]];
    }
    return sums.map((sum, row) => sum / totals[row]);
  }

  // Multiples of irrational numbers scatter the start, and give the same picture every time.
  let [x, y] = [0.7548777, 0.5698403].map((step) => Float32Array.from(members, (_, row) => ((row * step) % 1) - 0.5));
  for (let round = 0; round < ROUNDS; round++) {
    for (let step = 0; step < SMOOTHINGS; step++) [x, y] = [smoothed(x), smoothed(y)];
    [x, y] = spread(y, x); // exchanged, so that neither axis always comes first
  }

  const places = { x: new Float32Array(N_NODES), y: new Float32Array(N_NODES) };
  const radius = Math.sqrt(members.length / Math.PI);
  members.forEach((node, row) => {
    // Each square ring of the grid becomes a circle.
    const scale = (radius * Math.max(Math.abs(x[row]), Math.abs(y[row]))) / (Math.hypot(x[row], y[row]) || 1);
    places.x[node] = scale * x[row];
    places.y[node] = scale * y[row];
  });
  return places;
}

/** The points on a grid from −1 to 1: in columns by their x, and within those by their y. */
function spread(x, y) {
  const order = [...x.keys()].sort((first, second) => x[first] - x[second]);
  const nColumns = Math.ceil(Math.sqrt(order.length));
  const [across, down] = [x.slice(), y.slice()];
  for (let column = 0; column < nColumns; column++) {
    const rows = order.slice((column * order.length) / nColumns, ((column + 1) * order.length) / nColumns);
    rows.sort((first, second) => y[first] - y[second]);
    rows.forEach((row, rank) => {
      across[row] = (2 * column + 1) / nColumns - 1;
      down[row] = (2 * rank + 1) / rows.length - 1;
    });
  }
  return [across, down];
}
